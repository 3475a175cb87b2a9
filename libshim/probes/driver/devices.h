// Each GPU as a whole: what it is, and what is taken on it that no allocation call shows.
//
// Everything is asked on the job's own threads, from inside a hook. A thread of ours could still be
// in the driver while the job exits, or destroys the context that it borrowed.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "libshim/loader/driver.h"
#include "libshim/tape/message.h"
#include "libshim/thread_state.h"

namespace oomtape::shim {

class DriverPools;

// Thread-safe. A device that is not valid is ignored.
class Devices {
 public:
  static constexpr std::size_t kMost = 64;
  static bool is_valid(int device) { return device >= 0 && device < static_cast<int>(kMost); }

  explicit Devices(DriverPools& pools) : pools_(pools) {}

  // Names the device in the catalog, once.
  void introduce(int device) {
    if (is_valid(device) && !states_[device].introduced.load(std::memory_order_relaxed)) {
      describe_identity(device);
    }
  }

  // A context through which to ask about the device from a thread that is not in one. True if new.
  bool keep_context(int device, cu::Word context);
  void remove_context(cu::Word context);
  std::atomic<cu::Word>& primary_context(int device) { return states_[device].primary; }

  // The driver's stream-ordered pools that the job has made or used.
  void add_stream_pool(cu::Word pool, Place place);
  void remove_stream_pool(cu::Word pool);
  [[nodiscard]] std::optional<Place> stream_pool_place(cu::Word pool) const;

  // Whether any graph has memory nodes, whose addresses are in no pool.
  std::atomic<bool> graphs_allocate = false;
  void sample_if_graphs_changed(int device);

  void sample(int device);
  // At growing intervals, up to twice a minute. Otherwise it makes no call at all.
  void sample_if_due(int device, std::uint64_t now) {
    if (is_valid(device) && now >= states_[device].next_sample.load(std::memory_order_relaxed)) {
      sample_and_rearm(device, now);
    }
  }
  // Adds the device to the fields of a wire::Refusal. Listing its users can take a while, and the
  // first time calls the loader, so that is not for a caller that holds a pool.
  void describe_at_refusal(int device, Message& refusal, bool with_users);

 private:
  struct State {
    std::atomic<bool> introduced = false;
    std::atomic<cu::Word> context = 0;
    std::atomic<cu::Word> primary = 0;
    std::atomic<std::uint64_t> next_sample = 0;
    std::atomic<std::uint64_t> graph_reserved = 0;
  };
  struct StreamPool {
    std::atomic<cu::Word> handle = 0;
    std::atomic<Place> place;
  };

  void describe_identity(int device);
  void sample_and_rearm(int device, std::uint64_t now);
  void measure(int device, Message& sample, bool with_users);
  bool measure_free(int device, Message& sample);
  void measure_reserves(int device, Message& sample);

  DriverPools& pools_;
  // Keeps a context or a stream-ordered pool from being destroyed while it is asked.
  Mutex mutex_;
  std::array<State, kMost> states_;
  std::array<StreamPool, 256> stream_pools_;
  std::atomic<std::size_t> stream_pool_count_ = 0;
};

}  // namespace oomtape::shim
