// One stack from a thread's native frames and its Python frames.
#pragma once

#include <span>
#include <vector>

#include "analyzer/model/site.h"

namespace oomtape {

enum class NativeRole {
  kOther,
  kInterpreter,  // the interpreter's own, which says nothing that the Python frames do not
  kEvaluator,    // the interpreter's loop, which runs one or more Python frames
};

using FramePointers = std::vector<const Frame*>;

// A return address, with whatever was inlined there.
struct NativeCall {
  std::span<const Frame> frames;
  NativeRole role = NativeRole::kOther;
};

// For a return address in the interpreter's module. `in_evaluator` is what its range says; the
// parts of that function that a compiler moved elsewhere are known only by name.
NativeRole interpreter_role(const Frame& function, bool in_evaluator);

// The frames that each call of the evaluator was running. All is innermost first.
struct PythonCalls {
  std::vector<FramePointers> calls;
  FramePointers beyond_cut;  // which calls run these is unknown
};

// Puts each call's Python frames in the place of the evaluator's frame, and leaves out the rest of
// the interpreter's. Those that find no place join the outermost evaluator's, or come last where
// there is none or the native stack lacks its outer end.
FramePointers merge_frames(std::span<const NativeCall> native, bool native_is_cut,
                           const PythonCalls& python);

}  // namespace oomtape
