#include "libshim/base/mutex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libshim/arch/machine.h"
#include "libshim/base/system.h"

namespace oomtape::shim {
namespace {

// Each look takes the lock's cache line from the holder, so they are few and ever further apart.
constexpr int kFirstPause = 8;
constexpr int kLastPause = 64;

// unlock has no fence, so it can read `awaited_` just before a waiter sets it, and yet be seen by
// the kernel only after that waiter sleeps. A store would have to be held up for a whole system
// call, and then costs this much.
constexpr timespec kLongestSleep{0, 1'000'000};

}  // namespace

void Mutex::wait() {
  for (int pause = kFirstPause; pause <= kLastPause; pause *= 2) {
    for (int i = 0; i < pause; ++i) machine::relax();
    if (held_.exchange(1, std::memory_order_acquire) == 0) return;
  }
  const KeepErrno keep;
  // It stays set once this thread has the lock, as others may still sleep.
  for (awaited_ = true; held_.exchange(1) != 0; awaited_ = true) {
    syscall(SYS_futex, &held_, FUTEX_WAIT_PRIVATE, 1, &kLongestSleep);
  }
}

void Mutex::wake() {
  const KeepErrno keep;
  if (awaited_.exchange(false)) syscall(SYS_futex, &held_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace oomtape::shim
