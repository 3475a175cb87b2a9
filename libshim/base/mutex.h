#pragma once

#include <atomic>
#include <cstdint>

namespace oomtape::shim {

// Taking it is one atomic instruction, and releasing it a plain store, so that the holder neither
// waits for its writes to the tape nor wakes anyone. A waiter spins for a few microseconds, and
// then tries again after ever longer sleeps of up to a millisecond.
class Mutex {
 public:
  void lock() {
    if (!try_lock()) [[unlikely]] {
      wait();
    }
  }
  void unlock() { held_.store(0, std::memory_order_release); }  // pairs with try_lock

 private:
  bool try_lock() { return held_.exchange(1, std::memory_order_acquire) == 0; }
  bool spin();
  void wait();

  std::atomic<std::uint32_t> held_ = 0;
  std::atomic<std::uint32_t> sleepers_ = 0;
};

class Lock {
 public:
  explicit Lock(Mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
  ~Lock() { mutex_.unlock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  Mutex& mutex_;
};

}  // namespace oomtape::shim
