// All that depends on the processor. Each folder here gives the same names, in `machine`, and the
// same assembly functions.
#pragma once

#ifdef __x86_64__
#include "libshim/arch/x86_64/machine.h"  // IWYU pragma: export
#else
#include "libshim/arch/aarch64/machine.h"  // IWYU pragma: export
#endif
