#include "analyzer/input/tape/python_frames.h"

#include <string_view>

namespace oomtape {

NativeRole interpreter_role(const Frame& function, bool in_evaluator) {
  const std::string& name = function.function;
  if (in_evaluator || name == "_PyEval_EvalFrameDefault") return NativeRole::kEvaluator;
  // A program that has the interpreter linked in has functions of its own in that module.
  const std::string_view file = file_name(function.module);
  const bool own = file.starts_with("python") || file.starts_with("libpython") ||
                   name.starts_with("Py") || name.starts_with("_Py");
  return own ? NativeRole::kInterpreter : NativeRole::kOther;
}

FramePointers merge_frames(std::span<const NativeCall> native, bool native_is_cut,
                           const PythonCalls& python) {
  std::size_t inner_count = native.size();
  for (std::size_t i = 0; i < native.size() && !native_is_cut; ++i) {
    if (native[i].role == NativeRole::kEvaluator) inner_count = i + 1;
  }
  FramePointers stack;
  stack.reserve(native.size());
  const auto append = [&](const FramePointers& frames) {
    stack.insert(stack.end(), frames.begin(), frames.end());
  };
  auto next = python.calls.begin();
  const auto append_native = [&](std::span<const NativeCall> calls) {
    for (const NativeCall& call : calls) {
      if (call.role == NativeRole::kOther) {
        for (const Frame& frame : call.frames) stack.push_back(&frame);
      }
      if (call.role == NativeRole::kEvaluator && next != python.calls.end()) append(*next++);
    }
  };
  append_native(native.first(inner_count));
  while (next != python.calls.end()) append(*next++);
  append(python.beyond_cut);
  append_native(native.subspan(inner_count));
  return stack;
}

}  // namespace oomtape
