// Writes one pool: its events, in segments that each start with a checkpoint of what is live.
#pragma once

#include <atomic>
#include <cstdint>

#include "libshim/base/address_map.h"
#include "libshim/base/function_ref.h"
#include "libshim/base/mutex.h"
#include "libshim/tape/chain_writer.h"
#include "libshim/tape/clock.h"
#include "libshim/tape/event_encoder.h"
#include "proto/timeline.h"

namespace oomtape::shim {

// Events are in the order in which their callers held the pool. One makes no system call and takes
// no other lock, unless it fills the blocks that the pool has, or the live set outgrows its table.
class Pool {
 public:
  // The pool's lock, and all that needs it. Never unwind a stack or call the loader under it.
  class Held {
   public:
    explicit Held(Pool& pool) : pool_(pool) {
      pool_.mutex_.lock();
      // Where another thread had the pool last, this line then comes while the first is read.
      machine::prefetch_to_write(&pool_.said_);
    }
    ~Held() { abandon(); }
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;

    // Unlocks in place of the destructor; see guarded_call.
    void abandon() { pool_.mutex_.unlock(); }

    // Returns the time that it is recorded at.
    std::uint64_t allocate(const Allocation& allocation, const Origin& origin);
    // Whether anything was live there, which goes to `was`. `kind` tells handles from addresses.
    bool free(std::uint64_t address, wire::Kind kind, const Origin& origin,
              LiveAllocation* was = nullptr);
    void free_all(FunctionRef<bool(const LiveAllocation&)> which, const Origin& origin);
    // Takes back a free that was recorded before its call failed.
    void restore(const LiveAllocation& live, const Origin& origin);

    void add_region(std::uint64_t address, std::uint64_t size, const Origin& origin);
    void remove_region(std::uint64_t address, const Origin& origin);
    // The allocator is gone, with all its chunks and regions.
    void clear(const Origin& origin);
    // Marks a refusal's place among the events; RefusalLog has the rest.
    void refuse(std::uint64_t requested, std::uint64_t refusal, const Origin& origin);

    [[nodiscard]] Pool& pool() const { return pool_; }

   private:
    void free_missed(const Allocation& allocation, const Origin& origin);

    Pool& pool_;
  };

  Pool(Ring& ring, Clock clock, std::uint16_t id);

  [[nodiscard]] std::uint16_t id() const { return series_.pool; }
  Series& series() { return series_; }
  // Needs no lock.
  [[nodiscard]] std::uint64_t in_use() const { return in_use_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t kCacheLine = 64;

  // One event. Call it before the tables change, as it may start a segment from them.
  template <class Encode>
  void record(const Origin& origin, std::uint64_t in_use, std::uint64_t reserved,
              const Encode& encode);
  [[nodiscard]] char* list(EventEncoder encoder, const LiveAllocation& live) const;
  LiveAllocation& entry_for(std::uint64_t key);
  [[nodiscard]] bool has_room() const {
    return writer_.has_room(wire::Block::words, EventEncoder::kMaxBytes);
  }
  bool make_room();
  bool next_block();
  void start_segment();
  void write_checkpoint();
  [[nodiscard]] std::uint32_t segment_blocks() const;

  // Each event writes to these, so they are packed into few cache lines.
  alignas(kCacheLine) Mutex mutex_;
  std::uint64_t time_ = 0;
  std::atomic<std::uint64_t> in_use_ = 0;
  std::uint64_t allocations_ = 0;
  AddressMap<LiveAllocation> live_;
  Series series_;
  std::uint64_t last_allocation_time_ = 0;
  ChainWriter writer_;
  EventEncoder::Said said_;

  alignas(kCacheLine) QuickClock clock_;
  std::uint64_t reserved_ = 0;
  std::uint64_t peak_ = 0;
  Step last_step_;
  layout::Timeline timeline_;

  Ring& ring_;
  LiveAllocation unlisted_;            // stands in where the table cannot grow
  AddressMap<std::uint64_t> regions_;  // their sizes
  std::uint64_t peak_sequence_ = 0;
  std::uint32_t peak_blocks_ = 0;  // not 0 while the peak is in the current segment
  Chain* peak_segment_ = nullptr;  // pinned
};

}  // namespace oomtape::shim
