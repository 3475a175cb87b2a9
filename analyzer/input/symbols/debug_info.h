#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <string>
#include <vector>

#include "analyzer/model/site.h"

namespace oomtape {

// A name as a person reads it; unchanged unless it is a C++ symbol.
std::string demangle(const char* name);

// Files, lines and inlined calls from one binary's DWARF.
class DebugInfo {
 public:
  explicit DebugInfo(Dwarf* dwarf);

  // Innermost first, with only function, file, line and `inlined` set. Empty where it has nothing.
  Frames frames_at(Address address);

 private:
  struct Range {
    Address end;
    Dwarf_Die die;
  };
  // By where they begin. libdw's own lookups need .debug_aranges, which clang leaves out.
  using Ranges = std::map<Address, Range>;

  static void add_ranges(Ranges& ranges, Dwarf_Die die);
  static void add_functions(Ranges& ranges, Dwarf_Die parent, int depth);
  static Dwarf_Die* find(Ranges& ranges, Address address);

  Ranges units_;
  std::map<Dwarf_Off, Ranges> functions_;  // of the units that have been looked at
};

}  // namespace oomtape
