#include "libshim/tape/pool.h"

#include <algorithm>

namespace oomtape::shim {
namespace {

// A segment's events take at least this many times its checkpoint's room, so checkpoints cost a
// fixed share of the ring and of the job's time.
constexpr std::uint32_t kEventsPerCheckpoint = 4;
constexpr std::uint32_t kSegmentsPerRing = 128;
constexpr std::uint32_t kFewestEventBlocks = 6;

std::uint64_t table_key(std::uint64_t address, wire::Kind kind) {
  const bool handle = kind == wire::KIND_VIRTUAL || kind == wire::KIND_ARRAY;
  return handle ? address ^ std::uint64_t{kind} << 62 : address;
}

}  // namespace

Pool::Pool(Ring& ring, Clock clock, std::uint16_t id) : clock_(clock), ring_(ring) {
  series_.pool = id;
}

template <class Encode>
void Pool::record(const Origin& origin, std::uint64_t in_use_now, std::uint64_t reserved,
                  const Encode& encode) {
  const bool writable = has_room() || make_room();
  const std::uint64_t before = std::exchange(time_, std::max(time_, clock_.now()));
  if (writable)
    writer_.commit(encode(EventEncoder(writer_.cursor(), said_, time_ - before, origin)));

  const std::uint64_t sequence = series_.sequence.load(std::memory_order_relaxed) + 1;
  series_.sequence.store(sequence, std::memory_order_release);
  timeline_.advance(time_, in_use(), reserved_);
  // What seldom changes is not written again, so that other threads keep it in their caches.
  const layout::Timeline::Interval& latest = timeline_.intervals[timeline_.count - 1];
  if (in_use_now < latest.least_in_use || in_use_now > latest.most_in_use ||
      reserved != reserved_) {
    timeline_.note(in_use_now, reserved_ = reserved);
  }
  in_use_.store(in_use_now, std::memory_order_relaxed);
  if (in_use_now > peak_) {
    peak_ = in_use_now;
    peak_sequence_ = sequence;
    peak_blocks_ = writer_.blocks_used();
  }
}

[[gnu::flatten]] std::uint64_t Pool::Held::allocate(const Allocation& allocation,
                                                    const Origin& origin) {
  const std::uint64_t key = table_key(allocation.address, allocation.kind);
  if (pool_.live_.find(key) != nullptr) [[unlikely]] {
    free_missed(allocation, origin);
  }
  pool_.record(origin, pool_.in_use() + allocation.size, pool_.reserved_,
               [&](EventEncoder encoder) { return encoder.allocate(allocation, origin); });
  if (origin.step && origin.step != pool_.last_step_) pool_.last_step_ = origin.step;
  // Member by member: a wide load of the caller's narrow stores stalls.
  LiveAllocation& live = pool_.entry_for(key);
  live.address = allocation.address;
  live.requested = allocation.requested;
  live.size = allocation.size;
  live.kind = allocation.kind;
  live.owner = allocation.owner;
  live.site = origin.site;
  live.step = origin.step;
  live.ordinal = pool_.allocations_++;
  live.born = pool_.time_;
  return pool_.last_allocation_time_ = pool_.time_;
}

[[gnu::flatten]] bool Pool::Held::free(std::uint64_t address, wire::Kind kind, const Origin& origin,
                                       LiveAllocation* was) {
  return pool_.live_.erase(table_key(address, kind), [&](const LiveAllocation& live) {
    if (was != nullptr) *was = live;
    pool_.record(origin, pool_.in_use() - live.size, pool_.reserved_, [&](EventEncoder encoder) {
      return encoder.free(pool_.allocations_ - live.ordinal, origin.site);
    });
  });
}

void Pool::Held::free_all(FunctionRef<bool(const LiveAllocation&)> which, const Origin& origin) {
  pool_.live_.for_each([&](std::uint64_t, const LiveAllocation& live) {
    if (which(live)) free(live.address, live.kind, origin);
  });
}

void Pool::Held::restore(const LiveAllocation& live, const Origin& origin) {
  const std::uint64_t key = table_key(live.address, live.kind);
  // A free can take effect and still report an earlier error. The address may be in use again.
  if (pool_.live_.find(key) != nullptr) return;
  pool_.record(origin, pool_.in_use() + live.size, pool_.reserved_,
               [&](EventEncoder encoder) { return pool_.list(encoder, live); });
  pool_.entry_for(key) = live;
}

void Pool::Held::add_region(std::uint64_t address, std::uint64_t size, const Origin& origin) {
  remove_region(address, origin);
  pool_.record(origin, pool_.in_use(), pool_.reserved_ + size,
               [&](EventEncoder encoder) { return encoder.add_region(address, size); });
  if (!pool_.regions_.put(address, size)) pool_.ring_.count(layout::kLostEvents);
}

void Pool::Held::remove_region(std::uint64_t address, const Origin& origin) {
  pool_.regions_.erase(address, [&](std::uint64_t size) {
    pool_.record(origin, pool_.in_use(), pool_.reserved_ - size,
                 [&](EventEncoder encoder) { return encoder.remove_region(address); });
  });
}

void Pool::Held::clear(const Origin& origin) {
  free_all([](const LiveAllocation&) { return true; }, origin);
  pool_.regions_.for_each(
      [&](std::uint64_t address, std::uint64_t) { remove_region(address, origin); });
}

void Pool::Held::refuse(std::uint64_t requested, std::uint64_t refusal, const Origin& origin) {
  pool_.record(origin, pool_.in_use(), pool_.reserved_,
               [&](EventEncoder encoder) { return encoder.refuse(requested, origin, refusal); });
}

[[gnu::noinline]] void Pool::Held::free_missed(const Allocation& allocation, const Origin& origin) {
  free(allocation.address, allocation.kind, {origin.thread});
  pool_.ring_.count(layout::kMissedFrees);
}

LiveAllocation& Pool::entry_for(std::uint64_t key) {
  if (LiveAllocation* entry = live_.add(key)) return *entry;
  ring_.count(layout::kLostEvents);
  return unlisted_;
}

char* Pool::list(EventEncoder encoder, const LiveAllocation& live) const {
  return encoder.live(live, allocations_ - live.ordinal, time_ - live.born);
}

[[gnu::noinline]] bool Pool::make_room() {
  if (!ring_.stopped() &&
      (writer_.chain() == nullptr || writer_.blocks_used() >= segment_blocks())) {
    start_segment();
  }
  return has_room() || next_block();
}

bool Pool::next_block() {
  if (writer_.chain() == nullptr) return false;
  // A quiet pool takes few blocks, and a busy one the rest of its segment at once.
  const std::uint32_t used = writer_.blocks_used();
  const std::uint32_t rest = std::max(segment_blocks(), used + 1) - used;
  const bool first = writer_.chain()->number == 0;
  return writer_.next_block(wire::Block::words, first ? std::min(used, rest) : rest);
}

std::uint32_t Pool::segment_blocks() const {
  const std::uint32_t head = writer_.chain()->head.load(std::memory_order_relaxed);
  const auto share = static_cast<std::uint32_t>(ring_.limit_blocks() / kSegmentsPerRing);
  return head + std::max({kEventsPerCheckpoint * (head - 1), share, kFewestEventBlocks});
}

[[gnu::noinline]] void Pool::start_segment() {
  if (peak_blocks_ != 0) {
    ring_.pin(*writer_.chain(), std::exchange(peak_blocks_, 0));
    ring_.unpin(std::exchange(peak_segment_, writer_.chain()));
  }
  writer_ = ChainWriter(ring_, layout::ChainKind::kSegment, &series_);
  if (writer_.chain() == nullptr) return;
  said_ = {};
  write_checkpoint();
  const auto write = [&](const auto& encode) {
    if (!has_room() && !next_block()) return;
    writer_.commit(encode(EventEncoder(writer_.cursor(), said_, 0, {})));
  };
  regions_.for_each([&](std::uint64_t address, std::uint64_t size) {
    write([&](EventEncoder encoder) { return encoder.add_region(address, size); });
  });
  live_.for_each([&](std::uint64_t, const LiveAllocation& live) {
    write([&](EventEncoder encoder) { return list(encoder, live); });
  });
  writer_.chain()->head = std::max(writer_.blocks_used(), 1U);
}

[[gnu::noinline]] void Pool::write_checkpoint() {
  namespace field = wire::Checkpoint;
  static_assert(sizeof(layout::Timeline::Interval) == 3 * sizeof(std::uint64_t));
  writer_.append(
      Message()
          .number(field::sequence, series_.sequence.load())
          .number(field::time, time_)
          .number(field::allocations, allocations_)
          .number(field::live_count, live_.size())
          .number(field::region_count, regions_.size())
          .number(field::peak_in_use, peak_)
          .number(field::peak_sequence, peak_sequence_)
          .number(field::last_allocation_time, last_allocation_time_)
          .signed_number(field::last_step, last_step_)
          .number(field::interval_width, timeline_.width)
          .packed(field::intervals, {reinterpret_cast<const std::uint64_t*>(&timeline_.intervals),
                                     3 * timeline_.count})
          .wrap(wire::Records::checkpoint));
}

}  // namespace oomtape::shim
