#include "analyzer/input/core/core_crash.h"

#include <elfutils/libdwfl.h>
#include <elfutils/version.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "analyzer/input/core/core_machine.h"
#include "analyzer/input/mapped_file.h"

namespace oomtape {
namespace {

constexpr std::size_t kMostFrames = 256;
constexpr std::uint64_t kPage = 4096;

constexpr Dwfl_Callbacks kNoDebugInfo = {
    .find_elf = dwfl_build_id_find_elf,
    .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                         GElf_Word, char**) { return -1; }};

// Unwinds the first thread, with the unwind tables of the binaries that are still as they were.
class Unwinder {
 public:
  Unwinder(CoreFile& core, Crash& crash) : core_(core), crash_(crash) {
    for (const CoreMapping& mapping : core.mappings) {
      if (mapping.page == 0 && is_unchanged_binary(mapping)) {
        dwfl_report_elf(session_.get(), mapping.path.c_str(), mapping.path.c_str(), -1,
                        mapping.begin, false);
      }
    }
    dwfl_report_end(session_.get(), nullptr, nullptr);
  }

  // Each address is within its instruction or its call.
  std::vector<Address> unwind() {
    static constexpr Dwfl_Thread_Callbacks kCallbacks = {.next_thread = next_thread,
                                                         .memory_read = read_word,
                                                         .set_initial_registers = set_registers};
    if (dwfl_attach_state(session_.get(), nullptr, 1, &kCallbacks, this)) {
      dwfl_getthread_frames(session_.get(), 1, visit, this);
    }
    if (addresses_.empty()) addresses_.push_back(core_machine::ip_of(*core_.thread));
    return addresses_;
  }

  Frames frames_at(Address address, Symbolizer& symbolizer, std::vector<std::string>& notes) {
    const auto mapping =
        std::find_if(core_.mappings.begin(), core_.mappings.end(),
                     [&](const auto& each) { return each.begin <= address && address < each.end; });
    if (mapping == core_.mappings.end()) return {{.offset = address}};
    Dwfl_Module* module = dwfl_addrmodule(session_.get(), address);
    if (Dwarf_Addr bias = 0; module != nullptr && dwfl_module_getelf(module, &bias) != nullptr) {
      return symbolizer.name({mapping->path}, address - bias).frames;
    }
    std::string note = mapping->path + " is not here as it was, so the stack may end early.";
    if (std::find(notes.begin(), notes.end(), note) == notes.end())
      notes.push_back(std::move(note));
    return {{.module = mapping->path}};
  }

 private:
  // A core dump has each binary's first page, and that has its build id.
  bool is_unchanged_binary(const CoreMapping& mapping) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(mapping.path, error) ||
        access(mapping.path.c_str(), R_OK) != 0) {
      return false;
    }
    const MappedFile file(mapping.path);
    return file.bytes().starts_with(ELFMAG) &&
           file.bytes().starts_with(
               core_.memory(mapping.begin, kPage).substr(0, file.bytes().size()));
  }

  static pid_t next_thread(Dwfl* /*session*/, void* self, void** thread) {
    return std::exchange(*thread, self) == nullptr ? 1 : 0;
  }

  static bool set_registers(Dwfl_Thread* thread, void* self) {
    const elf_prstatus& status = *static_cast<Unwinder*>(self)->core_.thread;
    const auto registers = core_machine::dwarf_registers(status);
    dwfl_thread_state_register_pc(thread, core_machine::ip_of(status));
    return dwfl_thread_state_registers(thread, 0, registers.size(), registers.data());
  }

  static bool read_word(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    auto& unwinder = *static_cast<Unwinder*>(self);
    const auto [page, fresh] = unwinder.pages_.try_emplace(address / kPage);
    if (fresh) page->second = unwinder.core_.memory(page->first * kPage, kPage + sizeof *word);
    const auto value = CoreBytes::value_at<Dwarf_Word>(page->second, address % kPage);
    *word = value.value_or(0);
    return value.has_value();
  }

  static int visit(Dwfl_Frame* frame, void* self) {
    auto& unwinder = *static_cast<Unwinder*>(self);
    Dwarf_Addr address = 0;
    bool interrupted = false;
    if (!dwfl_frame_pc(frame, &address, &interrupted)) return DWARF_CB_ABORT;
    if (interrupted && !unwinder.addresses_.empty() && unwinder.is_fault_handled_at(frame)) {
      unwinder.addresses_.clear();
    } else {
      unwinder.addresses_.push_back(interrupted ? address : address - 1);
    }
    return unwinder.addresses_.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  // A handler that raises its signal again leaves the core with that second one. The fault is in
  // the context that the kernel saved for the handler, at the signal frame's stack pointer.
  bool is_fault_handled_at([[maybe_unused]] Dwfl_Frame* frame) {
#if _ELFUTILS_PREREQ(0, 188)
    Dwarf_Word top = 0;
    if (crash_.fault_address || dwfl_frame_reg(frame, core_machine::kDwarfStackPointer, &top) != 0)
      return false;
    const auto saved = CoreBytes::value_at<mcontext_t>(
        core_.memory(top + core_machine::kSavedRegisters, sizeof(mcontext_t)));
    if (saved) crash_.fault_address = core_machine::fault_address(*saved);
    if (crash_.fault_address) crash_.sender.reset();
#endif
    return crash_.fault_address.has_value();
  }

  CoreFile& core_;
  Crash& crash_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{dwfl_begin(&kNoDebugInfo), &dwfl_end};
  std::map<Address, std::string> pages_;
  std::vector<Address> addresses_;
};

}  // namespace

std::optional<Crash> read_core_crash(CoreFile& core, Symbolizer* symbolizer,
                                     std::vector<std::string>& notes) {
  const int number = core.thread ? core.thread->pr_cursig : 0;
  // A debugger stops a process with the first two, and its user with the third.
  if (number <= 0 || number == SIGSTOP || number == SIGTRAP || number == SIGINT) return {};
  Crash crash{.signal = number, .thread = core.thread->pr_pid};
  if (core.signal && core.signal->si_signo == number) {
    if (core.signal->si_code <= 0) {
      crash.sender = core.signal->si_pid;
    } else if (core.signal->si_code != SI_KERNEL && (number == SIGSEGV || number == SIGBUS)) {
      crash.fault_address = reinterpret_cast<Address>(core.signal->si_addr);
    }
  }
  if (symbolizer == nullptr) return crash;
  Unwinder unwinder(core, crash);
  Frames stack;
  for (const Address address : unwinder.unwind()) {
    const Frames frames = unwinder.frames_at(address, *symbolizer, notes);
    stack.insert(stack.end(), frames.begin(), frames.end());
  }
  crash.stack = std::move(stack);
  return crash;
}

}  // namespace oomtape
