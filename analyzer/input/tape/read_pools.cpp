#include "analyzer/input/tape/read_pools.h"

#include "analyzer/input/tape/read_trace.h"

namespace oomtape {
namespace {

constexpr std::uint32_t kMostPools = 256;

Memory memory_of(tape::Memory memory) {
  switch (memory) {
    case tape::MEMORY_PINNED:
      return Memory::kPinned;
    case tape::MEMORY_MANAGED:
      return Memory::kManaged;
    case tape::MEMORY_HOST:
      return Memory::kHost;
    default:
      return Memory::kDevice;
  }
}

Allocator allocator_of(tape::Allocator allocator) {
  switch (allocator) {
    case tape::ALLOCATOR_IMPORTED:
      return Allocator::kImported;
    case tape::ALLOCATOR_BFC:
      return Allocator::kBfc;
    case tape::ALLOCATOR_TORCH:
      return Allocator::kTorch;
    default:
      return Allocator::kDriver;
  }
}

ChunkKind kind_of(std::uint64_t kind) {
  switch (kind) {
    case tape::KIND_STREAM_ORDERED:
      return ChunkKind::kStreamOrdered;
    case tape::KIND_VIRTUAL:
      return ChunkKind::kVirtual;
    case tape::KIND_ARRAY:
      return ChunkKind::kArray;
    case tape::KIND_REGISTERED:
      return ChunkKind::kRegistered;
    default:
      return ChunkKind::kPlain;
  }
}

PoolIdentity identity_of(const tape::Pool& facts) {
  if (!facts.has_memory()) return identify_bfc_pool(facts.name());  // it never took a region
  return {facts.name(), allocator_of(facts.allocator()), memory_of(facts.memory()),
          OOMTAPE_FIELD(facts, device)};
}

std::vector<Chunk> chunks_of(TapeContext& tape, const ReplayState& state) {
  struct Placed {
    Address address;
    const LiveChunk* chunk;
  };
  std::vector<Placed> order;
  order.reserve(state.live.size());
  state.live.for_each([&](const LiveChunk& live) { order.push_back({live.address, &live}); });
  sort_by_number(order, &Placed::address);
  std::vector<Chunk> chunks;
  chunks.reserve(order.size());
  for (const Placed& placed : order) {
    chunks.push_back(chunk_of(tape, *placed.chunk));
  }
  return chunks;
}

std::vector<PoolState> regions_within(TapeContext& tape, const PoolIdentity& driver,
                                      std::uint64_t time) {
  std::vector<PoolState> states;
  for (auto& [id, pool] : tape.pools) {
    if (!is_framework(pool.identity) || !share_memory(pool.identity, driver)) continue;
    states.push_back(pool_state(tape, pool, {.regions = pool.history.regions_around(time)}));
  }
  return states;
}

}  // namespace

Chunk chunk_of(TapeContext& tape, const LiveChunk& live) {
  return {live.address,
          live.size,
          live.requested,
          kind_of(live.kind),
          tape.brief ? nullptr : tape.sites.site(live.site),
          tape.time(live.born),
          live.step,
          live.ordinal};
}

std::map<std::uint32_t, TapePool> find_pools(TapeImage& image, const tape::Records& catalog) {
  std::map<std::uint32_t, tape::Pool> facts;
  for (const tape::Pool& entry : catalog.pools()) {
    if (entry.id() <= kMostPools) facts[entry.id()].MergeFrom(entry);
  }
  std::map<std::uint32_t, std::vector<const TapeChain*>> segments;
  for (const TapeChain* segment : image.chains(layout::ChainKind::kSegment)) {
    segments[segment->pool].push_back(segment);
    if (!facts.contains(segment->pool)) image.flawed = true;
  }
  std::map<std::uint32_t, TapePool> pools;
  for (const auto& [id, pool_facts] : facts) {
    TapePool& pool =
        pools
            .emplace(id,
                     TapePool{pool_facts, identity_of(pool_facts), {image, segments[id]}, &catalog})
            .first->second;
    if (const ReplayState* end = pool.history.at_end()) pool.end = *end;
  }
  return pools;
}

PoolState pool_state(TapeContext& tape, const TapePool& pool, const ReplayState& state,
                     Failure* failure) {
  PoolState result{.pool = pool.identity, .time = tape.time(state.time), .tick = state.allocations};
  for (const auto& [address, size] : state.regions) {
    Region* previous = result.regions.empty() ? nullptr : &result.regions.back();
    if (pool.facts.coalesces() && previous != nullptr &&
        previous->address + previous->size == address) {
      previous->size += size;
    } else {
      result.regions.push_back({address, size});
    }
  }
  // The driver's chunks are few, and are needed to tell regions from direct allocations.
  const bool omit = tape.brief && pool.identity.allocator != Allocator::kDriver;
  if (!omit || failure != nullptr) result.chunks = chunks_of(tape, state);
  if (failure != nullptr) {
    const auto& request = failure->requested;
    failure->figures = figures_of(result, request ? std::optional(request->bytes) : std::nullopt);
  }
  if (omit) {
    result.chunks = std::vector<Chunk>();
    result.omitted_bytes = state.in_use;
    result.omitted_count = state.live.size();
  }
  return result;
}

Pool read_pool(TapeContext& tape, TapePool& pool, std::optional<Duration> seek) {
  Pool result{.identity = pool.identity,
              .limit = OOMTAPE_FIELD(pool.facts, limit),
              .grows = OOMTAPE_FIELD(pool.facts, grows),
              .exact_order = !pool.facts.inexact_order()};
  if (!pool.end) {
    tape.image.flawed = true;
    return result;
  }
  const ReplayState& end = *pool.end;
  result.allocations = end.allocations;
  result.peak_in_use = end.peak_in_use;
  result.end = pool_state(tape, pool, end);
  if (const ReplayState* peak = pool.history.at_sequence(end.peak_sequence)) {
    result.peak = pool_state(tape, pool, *peak);
    if (!tape.brief && pool.identity.allocator == Allocator::kDriver) {
      result.regions_at_peak = regions_within(tape, pool.identity, peak->time);
    }
  } else {
    tape.image.flawed = true;
  }
  if (!tape.brief && tape.traces)
    result.trace = read_trace(tape, pool, result.peak ? result.peak->chunks.size() : 0);
  if (const ReplayState* sought = seek ? pool.history.at_time(seek->count()) : nullptr) {
    result.sought = pool_state(tape, pool, *sought);
  }
  for (std::size_t i = 0; i < end.timeline.count; ++i) {
    const layout::Timeline::Interval& interval = end.timeline.intervals[i];
    result.timeline.push_back({tape.time(i * end.timeline.width), interval.least_in_use,
                               interval.most_in_use,
                               std::max(interval.most_reserved, interval.most_in_use)});
  }
  return result;
}

}  // namespace oomtape
