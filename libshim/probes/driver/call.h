// One call of the job's to the driver, as the driver's probes see it.
#pragma once

#include "libshim/base/function_ref.h"
#include "libshim/base/guarded_call.h"
#include "libshim/base/system.h"
#include "libshim/loader/driver.h"
#include "libshim/stacks/unwinder.h"
#include "libshim/thread_state.h"

namespace oomtape::shim {

struct Call {
  Entry entry;
  const Driver& driver;
  const Caller& caller;
  FunctionRef<cu::Result()> real;
  KeepErrno& keep;

  // Makes the real call, once. No lock of the shim's is held across it: a free can wait for the
  // device. So a free is recorded before it, and an allocation after.
  [[nodiscard]] cu::Result forward() const {
    cu::Result result = cu::kSuccess;
    const auto leave = [] { this_thread.in_driver = false; };
    this_thread.in_driver = true;
    keep.around([&] { result = guarded_call(real, leave); });
    leave();
    return result;
  }
};

}  // namespace oomtape::shim
