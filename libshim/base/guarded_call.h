#pragma once

#include "libshim/base/function_ref.h"

namespace oomtape::shim {

// Runs `call`, which is the job's code. If an exception or a thread's cancellation unwinds out of
// it, `undo` runs on the way, in place of the destructors of the shim's frames: the shim has no
// C++ runtime, and a private copy of one aborts when the job's unwinder calls it.
//
// Let `call` end in a jump to the job's function where it can. A job's stacks are deeper than the
// processor's record of return addresses, so each further frame costs a mispredicted return.
template <class Result>  // void, int or void*
Result guarded_call(FunctionRef<Result()> call, FunctionRef<void()> undo);

inline void guarded_call(FunctionRef<void()> call, FunctionRef<void()> undo) {
  guarded_call<void>(call, undo);
}

}  // namespace oomtape::shim
