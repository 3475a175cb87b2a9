#include "libshim/base/mutex.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "libshim/arch/machine.h"
#include "libshim/base/system.h"

namespace oomtape::shim {
namespace {

// Each try takes the lock's cache line from the holder, so they are few and ever further apart.
constexpr int kFirstPause = 8;
constexpr int kLastPause = 128;

// In nanoseconds. The shortest counts once for each sleeper, so that a crowd wakes no more often.
constexpr long kShortestSleep = 50'000;
constexpr long kLongestSleep = 1'000'000;

// Threads that do little but take one lock spend their time passing its cache lines back and forth,
// and all finish sooner if they take turns. So one that has met another this many times in a row,
// each within so many nanoseconds of the last, sleeps rather than spins.
constexpr int kCollisionsInAStorm = 5;
constexpr std::uint64_t kLongestLull = 5'000;

bool in_storm() {
  static constinit thread_local std::uint64_t last = 0;
  static constinit thread_local int collisions = 0;
  const std::uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
  collisions = now - std::exchange(last, now) < kLongestLull ? collisions + 1 : 1;
  return collisions >= kCollisionsInAStorm;
}

}  // namespace

bool Mutex::spin() {
  for (int pause = kFirstPause; pause <= kLastPause; pause *= 2) {
    for (int i = 0; i < pause; ++i) machine::relax();
    if (try_lock()) return true;
  }
  return false;
}

void Mutex::wait() {
  if (!in_storm() && spin()) return;
  const KeepErrno keep;
  timespec sleep{0, kShortestSleep * ++sleepers_};
  do {
    sleep.tv_nsec = std::min(sleep.tv_nsec, kLongestSleep);
    syscall(SYS_nanosleep, &sleep, nullptr);  // libc's is a cancellation point
    sleep.tv_nsec += sleep.tv_nsec / 4;
  } while (!try_lock() && !spin());
  --sleepers_;
}

}  // namespace oomtape::shim
