#pragma once

#include <atomic>
#include <cstdint>

namespace oomtape::shim {

// Taking it is one atomic instruction, and releasing it a plain store, so that the holder never
// waits for its writes to the tape. A waiter spins for a few microseconds, and then sleeps.
class Mutex {
 public:
  void lock() {
    if (held_.exchange(1, std::memory_order_acquire) != 0) [[unlikely]] {
      wait();
    }
  }

  void unlock() {
    held_.store(0, std::memory_order_release);  // pairs with the exchanges in lock and wait
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (awaited_.load(std::memory_order_relaxed)) [[unlikely]] {
      wake();
    }
  }

 private:
  void wait();
  void wake();

  std::atomic<std::uint32_t> held_ = 0;
  std::atomic<bool> awaited_ = false;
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
