// The stack of a thread that a signal interrupted.
//
// The thread may hold any lock, and its stack may be corrupt. So this uses the libunwind that is
// meant for other processes, which reads nothing except through us, and never calls the loader.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <span>

#include "libshim/arch/machine.h"

namespace oomtape::shim {

struct InterruptedFrame {
  // A return address. For an instruction that a signal interrupted, its address plus one.
  std::uintptr_t ip = 0;
  std::uintptr_t sp = 0;

  bool operator==(const InterruptedFrame&) const = default;
};

inline InterruptedFrame innermost_frame(const mcontext_t& registers) {
  return {machine::ip_of(registers) + 1, machine::sp_of(registers)};
}

// Calls the loader. Without that library, stacks have one frame.
void load_interrupted_unwinder();

// Innermost first; returns how many. Safe in a signal handler that has 32 KiB of stack.
std::size_t unwind_interrupted(const ucontext_t& context, std::span<InterruptedFrame> out);

}  // namespace oomtape::shim
