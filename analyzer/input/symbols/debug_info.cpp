#include "analyzer/input/symbols/debug_info.h"

#include <cxxabi.h>
#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace oomtape {
namespace {

constexpr int kDeepestNesting = 200;

std::string function_name(Dwarf_Die& die) {
  for (const int name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute;
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute))) {
      return demangle(text);
    }
  }
  return {};
}

Dwarf_Word number(Dwarf_Die& die, int name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

// The inlined calls that contain the address, outermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die scope, Address address) {
  std::vector<Dwarf_Die> calls;
  for (int depth = 0; depth < kDeepestNesting && dwarf_child(&scope, &scope) == 0; ++depth) {
    while (dwarf_haspc(&scope, address) != 1) {
      if (dwarf_siblingof(&scope, &scope) != 0) return calls;
    }
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
  }
  return calls;
}

void set_place(Frame& frame, const char* file, int line) {
  if (file != nullptr) frame.file = file;
  if (line > 0) frame.line = line;
}

}  // namespace

std::string demangle(const char* name) {
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> readable(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), &std::free);
  return readable ? readable.get() : name;
}

DebugInfo::DebugInfo(Dwarf* dwarf) {
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die die; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    add_ranges(units_, die);
  }
}

void DebugInfo::add_ranges(Ranges& ranges, Dwarf_Die die) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;) {
    // The linker leaves what it discarded at address 0.
    if (begin != 0 && begin < end) ranges.try_emplace(begin, Range{end, die});
  }
}

void DebugInfo::add_functions(Ranges& ranges, Dwarf_Die parent, int depth) {
  Dwarf_Die die;
  if (depth > kDeepestNesting || dwarf_child(&parent, &die) != 0) return;
  do {
    if (dwarf_tag(&die) == DW_TAG_subprogram) add_ranges(ranges, die);
    add_functions(ranges, die, depth + 1);
  } while (dwarf_siblingof(&die, &die) == 0);
}

Dwarf_Die* DebugInfo::find(Ranges& ranges, Address address) {
  auto range = ranges.upper_bound(address);
  if (range == ranges.begin()) return nullptr;
  --range;
  return address < range->second.end ? &range->second.die : nullptr;
}

Frames DebugInfo::frames_at(Address address) {
  Dwarf_Die* unit = find(units_, address);
  if (unit == nullptr) return {};
  const auto [functions, fresh] = functions_.try_emplace(dwarf_dieoffset(unit));
  if (fresh) add_functions(functions->second, *unit, 0);

  Frames frames(1);
  if (Dwarf_Line* row = dwarf_getsrc_die(unit, address)) {
    int line = 0;
    dwarf_lineno(row, &line);
    set_place(frames.back(), dwarf_linesrc(row, nullptr, nullptr), line);
  }
  Dwarf_Die* function = find(functions->second, address);
  if (function == nullptr) return frames;

  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  std::vector<Dwarf_Die> calls = inlined_calls(*function, address);
  std::reverse(calls.begin(), calls.end());
  for (Dwarf_Die& call : calls) {
    frames.back().function = function_name(call);
    frames.back().inlined = true;
    set_place(frames.emplace_back(),
              dwarf_filesrc(files, number(call, DW_AT_call_file), nullptr, nullptr),
              static_cast<int>(number(call, DW_AT_call_line)));
  }
  frames.back().function = function_name(*function);
  return frames;
}

}  // namespace oomtape
