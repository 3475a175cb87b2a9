// An ELF core dump's segments and notes. libelf is of no use here: it needs the whole file.
#pragma once

#include <elf.h>
#include <sys/procfs.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/input/core/core_bytes.h"
#include "analyzer/model/units.h"

namespace oomtape {

struct CoreMapping {
  Address begin = 0;
  Address end = 0;
  std::uint64_t page = 0;  // of the file, at which it begins
  std::string path;
};

class CoreFile {
 public:
  CoreFile(std::string_view file, const std::string& name);  // throws InputError

  // The process's memory, as far as one segment has it.
  std::string memory(Address address, std::uint64_t size);

  CoreBytes bytes;
  std::vector<Elf64_Phdr> segments;  // of memory, in the file's order
  std::vector<CoreMapping> mappings;
  std::optional<elf_prpsinfo> process;
  // Of the thread that took the signal, which comes first.
  std::optional<elf_prstatus> thread;
  std::optional<siginfo_t> signal;

 private:
  void read_notes(std::string_view notes);
  void read_mappings(std::string_view note);
};

}  // namespace oomtape
