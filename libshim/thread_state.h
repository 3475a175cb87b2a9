// What the shim knows about the calling thread.
#pragma once

#include <cstdint>
#include <optional>

#include "libshim/tape/refusal_log.h"

namespace oomtape::shim {

// Where a driver's pool, or a framework's region, has its memory.
struct alignas(8) Place {  // so that it can be atomic without a library
  wire::Memory memory = wire::MEMORY_DEVICE;
  int device = -1;  // for device memory
};

// A request to a framework's allocator, while that is at work. A driver hook inside it takes over
// its origin: the pool may be held, so the stack must not be unwound again.
struct FrameworkRequest {
  Pool* pool = nullptr;
  Origin origin;
  std::optional<Place> region_place;  // set by a driver hook
};

// What a framework knows of the requests that it passes straight to the driver.
struct Annotation {
  SiteParts parts;
  Step step;
};

// The thread's latest refusal by the driver, while a retry may still follow.
struct PendingRefusal {
  RefusalId id{};
  const Pool* pool = nullptr;
  std::uint64_t last_size = 0;
  std::uint64_t last_time = 0;
  bool for_region = false;
};

// A Python frame that is waiting for a call to return, so that its stack cannot change.
struct WaitingFrame {
  std::uintptr_t address = 0;
  StackId stack{};
};

struct ThreadState {
  // Sets the stack's bounds to the calling thread's, where libc knows them.
  void find_stack();

  std::uint32_t id = 0;  // 0 until the thread first records
  std::uintptr_t stack_low = 0;
  std::uintptr_t stack_high = 0;
  bool in_driver = false;
  FrameworkRequest* request = nullptr;
  const Annotation* annotation = nullptr;
  WaitingFrame python_caller;  // of the graph or op that this thread is running
  PendingRefusal pending;
  RefusalId awaits_progress{};  // its latest refusal, until it next gets memory
};

inline constinit thread_local ThreadState this_thread;

}  // namespace oomtape::shim
