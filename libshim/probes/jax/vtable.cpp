#include "libshim/probes/jax/vtable.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "libshim/base/pages.h"

namespace oomtape::shim {
namespace {

constexpr std::size_t kWord = sizeof(void*);
constexpr std::size_t kHeadWords = 2;  // the offset to the top, and the type_info
constexpr std::size_t kMostSlots = 64;

// It is read and not mapped, as a mapping faults if an installer cuts the file short.
class SymbolFile {
 public:
  explicit SymbolFile(const char* path) : file_(path, O_RDONLY) {
    Elf64_Ehdr header{};
    if (!read(header, 0)) return;
    for (std::size_t i = 0; i < header.e_phnum; ++i) {
      Elf64_Phdr segment{};
      read(segment, header.e_phoff + i * sizeof segment);
      if (segment.p_type == PT_GNU_RELRO) relro = segment;
    }
    for (std::size_t i = 0; i < header.e_shnum; ++i) {
      Elf64_Shdr section{};
      read(section, header.e_shoff + i * sizeof section);
      if (section.sh_type == SHT_SYMTAB &&
          read(names_, header.e_shoff + section.sh_link * sizeof section)) {
        symbols_ = section;
      }
    }
  }

  // Until `stop` says so.
  void scan(FunctionRef<bool(const Elf64_Sym&)> stop) const {
    constexpr std::size_t kBatch = 1 << 13;
    Elf64_Sym* batch = map_array<Elf64_Sym>(kBatch);
    for (std::size_t done = 0; batch != nullptr && done < symbols_.sh_size;) {
      const std::size_t size = std::min(kBatch * sizeof *batch, symbols_.sh_size - done);
      if (read_bytes(batch, size, symbols_.sh_offset + done) != size ||
          std::ranges::any_of(std::span(batch, size / sizeof *batch), stop)) {
        break;
      }
      done += size;
    }
    unmap_array(batch, kBatch);
  }

  // It lasts until the next call, and is cut if it is very long.
  std::string_view name(const Elf64_Sym& symbol) {
    name_[read_bytes(name_.data(), name_.size() - 1, names_.sh_offset + symbol.st_name)] = '\0';
    return name_.data();
  }

  Elf64_Phdr relro{};  // what the loader makes read-only once it has relocated it

 private:
  std::size_t read_bytes(void* out, std::size_t size, std::uint64_t offset) const {
    return std::max(syscall(SYS_pread64, file_.number(), out, size, offset), 0L);
  }
  template <class T>
  bool read(T& out, std::uint64_t offset) const {
    return read_bytes(&out, sizeof out, offset) == sizeof out;
  }

  Descriptor file_;
  Elf64_Shdr symbols_{};
  Elf64_Shdr names_{};
  std::array<char, 256> name_{};
};

// Word `index` of what is at `address`; 0 unless that is in the module.
std::uintptr_t word_in(const LoadedModule& module, std::uintptr_t address, std::size_t index) {
  address += index * kWord;
  const bool inside = module.begin <= address && address < module.end && is_readable(address);
  return inside ? *reinterpret_cast<const std::uintptr_t*>(address) : 0;
}

// A vtable's second word leads to its type_info, and the second word of that to the type's name.
bool is_vtable_of(const LoadedModule& module, std::uintptr_t address, std::string_view type) {
  const std::uintptr_t name = word_in(module, word_in(module, address, 1), 1);
  return word_in(module, name, 0) != 0 && reinterpret_cast<const char*>(name) == type;
}

}  // namespace

bool Vtable::replace(std::span<void** const> where, std::span<void* const> replacements) const {
  const auto first = reinterpret_cast<std::uintptr_t>(slots.data());
  void* page = reinterpret_cast<void*>(first / page_size() * page_size());
  const std::size_t size = first % page_size() + slots.size_bytes();
  if (mprotect(page, size, PROT_READ | PROT_WRITE) != 0) return false;
  for (std::size_t i = 0; i < where.size(); ++i) {
    if (replacements[i] != nullptr) __atomic_store_n(where[i], replacements[i], __ATOMIC_RELEASE);
  }
  if (read_only) mprotect(page, size, PROT_READ);
  return true;
}

Vtable find_vtable(const LoadedModule& module, std::string_view type,
                   std::span<const std::string_view> methods, std::span<void**> where) {
  std::fill(where.begin(), where.end(), nullptr);
  SymbolFile file(module.name);
  Vtable vtable;
  file.scan([&](const Elf64_Sym& symbol) {
    const std::size_t words = symbol.st_size / kWord;
    const std::uintptr_t address = module.bias + symbol.st_value;
    // Names lie all over a table of many megabytes, so few are read.
    if (symbol.st_value - file.relro.p_vaddr >= file.relro.p_memsz ||
        words < kHeadWords + methods.size() || words > kHeadWords + kMostSlots) {
      return false;
    }
    const std::string_view name = file.name(symbol);
    if (!name.starts_with("_ZTV") || !name.ends_with(type) || name.size() != type.size() + 4 ||
        !is_vtable_of(module, address, type) || word_in(module, address, words - 1) == 0) {
      return false;
    }
    // The loader leaves a last page that is only partly in the range writable.
    const std::uintptr_t protected_end =
        (file.relro.p_vaddr + file.relro.p_memsz) / page_size() * page_size();
    vtable = {{reinterpret_cast<void**>(address) + kHeadWords, words - kHeadWords},
              symbol.st_value + symbol.st_size <= protected_end};
    return true;
  });
  if (vtable.slots.empty()) return vtable;

  file.scan([&](const Elf64_Sym& symbol) {
    const auto slot =
        std::ranges::find(vtable.slots, reinterpret_cast<void*>(module.bias + symbol.st_value));
    if (slot == vtable.slots.end()) return false;
    const auto method = std::ranges::find(methods, file.name(symbol));
    if (method != methods.end()) where[method - methods.begin()] = &*slot;
    return std::ranges::find(where, nullptr) == where.end();
  });
  return vtable;
}

}  // namespace oomtape::shim
