#include "analyzer/input/symbols/binary.h"

#include <algorithm>
#include <filesystem>

#include "analyzer/input/by_number.h"

namespace oomtape {
namespace {

constexpr Dwfl_Callbacks kCallbacks = {.find_elf = dwfl_build_id_find_elf,
                                       .find_debuginfo = dwfl_standard_find_debuginfo,
                                       .section_address = dwfl_offline_section_address};

bool is_the_recorded_file(Dwfl_Module* module, const ModuleFile& file) {
  std::error_code error;
  if (file.build_id.empty()) {
    return file.size == 0 || std::filesystem::file_size(file.path, error) == file.size;
  }
  const unsigned char* bits = nullptr;
  GElf_Addr address = 0;
  const int length = dwfl_module_build_id(module, &bits, &address);
  return length > 0 &&
         file.build_id == std::string_view(reinterpret_cast<const char*>(bits), length);
}

}  // namespace

Binary::Binary(const ModuleFile& file) {
  if (file.path.starts_with("linux-vdso")) return;
  const auto fail = [&](const std::string& why) {
    problem_ = file.path + " " + why + ", so its frames have no names.";
  };
  std::error_code error;
  if (!file.path.starts_with('/') || !std::filesystem::is_regular_file(file.path, error)) {
    fail("is not here");
    return;
  }
  session_.reset(dwfl_begin(&kCallbacks));
  Dwfl_Module* module = dwfl_report_elf(session_.get(), "", file.path.c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (module == nullptr) {
    fail(std::string("cannot be read (") + dwfl_errmsg(-1) + ")");
  } else if (!is_the_recorded_file(module, file)) {
    fail("has changed since the job ran");
  } else {
    // Every stack ends in glibc, whose lines tell nothing, and take 40 ms to decompress.
    Dwarf* dwarf =
        file.path.ends_with("/libc.so.6") ? nullptr : dwfl_module_getdwarf(module, &debug_bias_);
    if (dwarf != nullptr) debug_info_.emplace(dwarf);
    list_functions(module);
  }
}

void Binary::list_functions(Dwfl_Module* module) {
  for (int i = 1, count = dwfl_module_getsymtab(module); i < count; ++i) {
    GElf_Sym symbol;
    GElf_Addr begin = 0;
    const char* name =
        dwfl_module_getsym_info(module, i, &symbol, &begin, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) {
      functions_.push_back({begin, begin + symbol.st_size, name});
    }
  }
  // Global symbols come last, so they are found before their local aliases.
  sort_by_number(functions_, &Function::begin);
}

Frames Binary::frames_at(Address offset) {
  Frames frames = debug_info_ ? debug_info_->frames_at(offset - debug_bias_) : Frames{};
  if (frames.empty()) frames.emplace_back();
  const auto next = std::ranges::upper_bound(functions_, offset, {}, &Function::begin);
  // The symbol has the scopes and parameters that DWARF's name for a local function lacks.
  if (next != functions_.begin() && offset < std::prev(next)->end) {
    const std::string_view name = std::prev(next)->name;
    frames.back().function =
        demangle(std::string(name.substr(0, name.find_first_of("@."))).c_str());
  }
  return frames;
}

}  // namespace oomtape
