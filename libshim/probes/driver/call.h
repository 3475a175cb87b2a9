// One call of the job's to the driver, as the driver's probes see it.
#pragma once

#include "libshim/base/function_ref.h"
#include "libshim/loader/driver.h"
#include "libshim/stacks/unwinder.h"

namespace oomtape::shim {

struct Call {
  Entry entry;
  const Driver& driver;
  const Caller& caller;
  // Makes the real call, once. No lock of the shim's is held across it: a free can wait for the
  // device. So a free is recorded before it, and an allocation after.
  FunctionRef<cu::Result()> forward;
};

}  // namespace oomtape::shim
