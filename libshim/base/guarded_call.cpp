#include "libshim/base/guarded_call.h"

#include <unwind.h>

namespace oomtape::shim {
namespace {

struct Guard {
  FunctionRef<void()> undo;
  const Guard* outer;
};

thread_local const Guard* innermost = nullptr;

}  // namespace

// guarded_call's personality routine. It has no landing pad, so it needs nothing of the unwinder.
extern "C" [[gnu::used]] _Unwind_Reason_Code oomtape_unwinding(int /*version*/,
                                                               _Unwind_Action actions) {
  if ((actions & _UA_CLEANUP_PHASE) != 0 && innermost != nullptr) {
    std::exchange(innermost, innermost->outer)->undo();
  }
  return _URC_CONTINUE_UNWIND;
}

template <class Result>
[[gnu::noinline]] Result guarded_call(FunctionRef<Result()> call, FunctionRef<void()> undo) {
  asm(".cfi_personality 0x1b, oomtape_unwinding");  // 0x1b: a 4-byte offset from here
  const Guard guard{undo, innermost};
  innermost = &guard;
  if constexpr (std::is_void_v<Result>) {
    call();
    innermost = guard.outer;
  } else {
    const Result result = call();
    innermost = guard.outer;
    return result;
  }
}

template void guarded_call<void>(FunctionRef<void()>, FunctionRef<void()>);
template int guarded_call<int>(FunctionRef<int()>, FunctionRef<void()>);
template void* guarded_call<void*>(FunctionRef<void*()>, FunctionRef<void()>);

}  // namespace oomtape::shim
