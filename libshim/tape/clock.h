#pragma once

#include <cstdint>

#include "libshim/arch/machine.h"
#include "libshim/base/system.h"

namespace oomtape::shim {

// A tape's time: microseconds since it began. Reading it makes no system call.
struct Clock {
  std::uint64_t origin = clock_microseconds(CLOCK_MONOTONIC);

  [[nodiscard]] std::uint64_t now() const { return clock_microseconds(CLOCK_MONOTONIC) - origin; }
};

// The same time for less than half the cost, for one thread at a time. Where the kernel itself
// keeps time by the processor's counter, this reads Clock at least every half millisecond and the
// counter in between. It errs towards the past, by a few microseconds at most.
class QuickClock {
 public:
  explicit QuickClock(Clock clock);

  std::uint64_t now() {
    if (window_ != 0) [[likely]] {
      const std::uint64_t ticks = machine::read_ticks() - latest_.ticks_after;
      if (ticks < window_) return since_origin(latest_.nanoseconds + (ticks * rate_ >> kRateBits));
    }
    return read_clock();
  }

 private:
  static constexpr int kRateBits = 16;

  struct Reading {
    std::uint64_t ticks_before = 0;
    std::uint64_t nanoseconds = 0;
    std::uint64_t ticks_after = 0;
  };

  std::uint64_t read_clock();
  [[nodiscard]] std::uint64_t since_origin(std::uint64_t nanoseconds) const {
    return nanoseconds / 1'000 - clock_.origin;
  }

  Clock clock_;
  Reading latest_;
  std::uint64_t rate_ = 0;    // nanoseconds a tick, times 2^kRateBits
  std::uint32_t window_ = 0;  // the ticks after `latest_` for which the rate is used
  bool counter_trusted_;
};

}  // namespace oomtape::shim
