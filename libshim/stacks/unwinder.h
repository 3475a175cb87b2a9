// libunwind, loaded privately: in the global scope its _Unwind_* would replace the job's.
#pragma once

#include <cstdint>
#include <span>

#include "libshim/arch/machine.h"

namespace oomtape::shim {

// A frame's registers at a call: enough to walk on through ordinary compiled code.
struct Caller {
  std::uintptr_t ip = 0;  // the return address
  std::uintptr_t sp = 0;
  std::uintptr_t bp = 0;
};

// Whoever called the function that this is written in.
#define OOMTAPE_CALLER                                                       \
  ::oomtape::shim::caller_of(__builtin_return_address(0),                    \
                             OOMTAPE_CALLERS_SP(__builtin_frame_address(0)), \
                             __builtin_frame_address(0))

inline Caller caller_of(const void* ip, const void* sp, const void* frame) {
  return {reinterpret_cast<std::uintptr_t>(ip), reinterpret_cast<std::uintptr_t>(sp),
          *static_cast<const std::uintptr_t*>(frame)};
}

// How to get from the frame at a return address to its caller's. It holds for every frame there.
struct StepRule {
  enum Kind : std::uint8_t {
    kUnknown,
    kFromSp,     // the caller's sp is sp + frame_words
    kFromBp,     // the caller's sp is bp + frame_words
    kOutermost,  // there is no caller
    kOther,      // only libunwind can tell: a signal frame, a realigned stack, no unwind table
  };
  std::uint16_t frame_words = 0;
  std::uint8_t saved_bp_words = 0;  // below the caller's sp; 0 if the frame leaves bp alone
  Kind kind = kUnknown;
};

// Calls the loader the first time.
void load_unwinder();
// Before any unwinding, and only for a recording, since libunwind then opens a pipe. False where it
// is not installed.
bool start_unwinder();

// Holds off fork, whose child would inherit the loader's and libunwind's locks held for ever. The
// next three need one. They take the loader's lock, so the caller holds none of the shim's.
class UnwindScope {
 public:
  UnwindScope();
  ~UnwindScope();
  UnwindScope(const UnwindScope&) = delete;
  UnwindScope& operator=(const UnwindScope&) = delete;
};

StepRule learn_step_rule(const UnwindScope& scope, const Caller& frame);
// The calling thread's return addresses from `from` outwards. Returns how many.
std::size_t unwind(const UnwindScope& scope, const Caller& from, std::span<std::uintptr_t> out);
void forget_unloaded_code(const UnwindScope& scope);

// For pthread_atfork.
void pause_unwinding();
void resume_unwinding();
void reset_unwinding_in_child();

}  // namespace oomtape::shim
