#include "analyzer/input/core/core_file.h"

#include <algorithm>
#include <array>

#include "analyzer/input/core/core_machine.h"
#include "analyzer/input/input_error.h"

namespace oomtape {
namespace {

constexpr std::uint64_t kMostSegments = 1 << 22;
constexpr std::uint64_t kMostNoteBytes = 256 * kMiB;
// NT_SIGINFO and NT_FILE, which glibc 2.17 does not name.
constexpr Elf64_Word kSignalNote = 0x53494749;
constexpr Elf64_Word kFilesNote = 0x46494c45;

Elf64_Ehdr read_header(CoreBytes& bytes, bool compressed, const std::string& name) {
  const std::string start = bytes.read(0, sizeof(Elf64_Ehdr));
  if (compressed && !start.starts_with(ELFMAG)) {
    throw InputError(name,
                     "this is compressed, and not a core dump. If it is a log, pipe it in: "
                     "zstdcat FILE | oomtape report -");
  }
  const auto header = CoreBytes::value_at<Elf64_Ehdr>(start);
  if (!header) throw InputError(name, "this ELF file is truncated within its header");
  if (header->e_type != ET_CORE) {
    throw InputError(name, "this is a program or a library, not a tape, a core dump or a log");
  }
  if (header->e_machine != core_machine::kElfMachine || header->e_ident[EI_CLASS] != ELFCLASS64) {
    throw InputError(name, std::string("this core dump is not from ") + core_machine::kName +
                               "; read it on a machine of its own kind");
  }
  return *header;
}

}  // namespace

CoreFile::CoreFile(std::string_view file, const std::string& name) : bytes(file) {
  const Elf64_Ehdr header = read_header(bytes, is_zstd(file), name);
  std::uint64_t count = header.e_phnum;
  if (count == PN_XNUM)
    count = bytes.value<Elf64_Shdr>(header.e_shoff).value_or(Elf64_Shdr{}).sh_info;
  if (count > kMostSegments) throw InputError(name, "this core dump has over 4 million segments");

  const std::string table = bytes.read(header.e_phoff, count * sizeof(Elf64_Phdr));
  std::optional<Elf64_Phdr> notes;
  for (std::size_t at = 0; const auto segment = CoreBytes::value_at<Elf64_Phdr>(table, at);
       at += sizeof *segment) {
    if (segment->p_type == PT_NOTE && !notes) notes = segment;
    if (segment->p_type == PT_LOAD && segment->p_filesz != 0) segments.push_back(*segment);
  }
  std::sort(segments.begin(), segments.end(),
            [](const Elf64_Phdr& a, const Elf64_Phdr& b) { return a.p_offset < b.p_offset; });
  if (notes) read_notes(bytes.read(notes->p_offset, std::min(notes->p_filesz, kMostNoteBytes)));
}

void CoreFile::read_notes(std::string_view notes) {
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  for (std::uint64_t at = 0; const auto note = CoreBytes::value_at<Elf64_Nhdr>(notes, at);) {
    const std::uint64_t value_at = at + sizeof *note + padded(note->n_namesz);
    if (value_at > notes.size()) return;
    const std::string_view value = notes.substr(value_at, note->n_descsz);
    if (notes.substr(at + sizeof *note, note->n_namesz).starts_with("CORE")) {
      if (note->n_type == NT_PRSTATUS && !thread) thread = CoreBytes::value_at<elf_prstatus>(value);
      if (note->n_type == kSignalNote && !signal) signal = CoreBytes::value_at<siginfo_t>(value);
      if (note->n_type == NT_PRPSINFO) process = CoreBytes::value_at<elf_prpsinfo>(value);
      if (note->n_type == kFilesNote && mappings.empty()) read_mappings(value);
    }
    at = value_at + padded(note->n_descsz);
  }
}

// A count and the page size, then each mapping's three numbers, then their paths.
void CoreFile::read_mappings(std::string_view note) {
  using Numbers = std::array<std::uint64_t, 3>;
  constexpr std::size_t kFirst = 2 * sizeof(std::uint64_t);
  const std::uint64_t count = CoreBytes::value_at<std::uint64_t>(note).value_or(0);
  if (note.size() < kFirst || count > (note.size() - kFirst) / sizeof(Numbers)) return;
  std::string_view paths = note.substr(kFirst + count * sizeof(Numbers));
  for (std::uint64_t i = 0; i < count && !paths.empty(); ++i) {
    const Numbers numbers = *CoreBytes::value_at<Numbers>(note, kFirst + i * sizeof(Numbers));
    const std::string_view path = paths.substr(0, paths.find('\0'));
    mappings.push_back({numbers[0], numbers[1], numbers[2], std::string(path)});
    paths.remove_prefix(std::min(path.size() + 1, paths.size()));
  }
}

std::string CoreFile::memory(Address address, std::uint64_t size) {
  for (const Elf64_Phdr& segment : segments) {
    const std::uint64_t within = address - segment.p_vaddr;
    if (within < segment.p_filesz) {
      return bytes.read(segment.p_offset + within, std::min(size, segment.p_filesz - within));
    }
  }
  return {};
}

}  // namespace oomtape
