// Names addresses in one executable or library, from its symbol table and debug information.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/input/symbols/debug_info.h"
#include "analyzer/input/symbols/symbolizer.h"

namespace oomtape {

class Binary {
 public:
  explicit Binary(const ModuleFile& file);

  // Why its frames have no names, as a sentence; empty if they do.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  // At least one frame, with only function, file, line and `inlined` set.
  Frames frames_at(Address offset);

 private:
  struct Function {
    Address begin;
    Address end;
    const char* name;
  };

  void list_functions(Dwfl_Module* module);

  std::string problem_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, &dwfl_end};
  std::optional<DebugInfo> debug_info_;
  Dwarf_Addr debug_bias_ = 0;
  std::vector<Function> functions_;  // by address; libdw would search the whole table each time
};

}  // namespace oomtape
