#include "libshim/tape/clock.h"

#include <algorithm>
#include <array>
#include <utility>

namespace oomtape::shim {
namespace {

constexpr std::uint64_t kLongestWindow = 1
                                         << 19;  // ticks, of which a microsecond has 1,000 or more
constexpr std::uint64_t kSlowestReading = 1 << 11;  // ticks; a slower one was interrupted

// The kernel has then checked that the counter is steady, and the same on every processor.
bool kernel_trusts_counter() {
  std::array<char, 32> buffer;
  std::string_view source =
      read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", buffer);
  return take_until(source, '\n') == machine::kTickSource;
}

}  // namespace

QuickClock::QuickClock(Clock clock) : clock_(clock), counter_trusted_(kernel_trusts_counter()) {}

std::uint64_t QuickClock::read_clock() {
  if (!counter_trusted_) return clock_.now();
  const Reading earlier = std::exchange(
      latest_, {machine::read_ticks(), clock_nanoseconds(CLOCK_MONOTONIC), machine::read_ticks()});
  const auto is_sharp = [](const Reading& reading) {
    return reading.nanoseconds != 0 && reading.ticks_after - reading.ticks_before < kSlowestReading;
  };
  // The most ticks that can lie between the two, so the rate is never too high. It is used for at
  // most twice as long as it was measured.
  const std::uint64_t ticks = latest_.ticks_after - earlier.ticks_before;
  window_ = is_sharp(earlier) && is_sharp(latest_) ? std::min(2 * ticks, kLongestWindow) : 0;
  if (window_ != 0) rate_ = ((latest_.nanoseconds - earlier.nanoseconds) << kRateBits) / ticks;
  return since_origin(latest_.nanoseconds);
}

}  // namespace oomtape::shim
