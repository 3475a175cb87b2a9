#include "analyzer/analysis/regions.h"

#include <algorithm>
#include <iterator>

#include "analyzer/analysis/facts.h"

namespace oomtape {
namespace {

// `pieces` are by address and do not overlap one another.
template <typename Piece>
bool overlaps(const std::vector<Piece>& pieces, const Chunk& chunk) {
  const auto next = std::ranges::partition_point(
      pieces, [&](const Piece& piece) { return piece.address + piece.size <= chunk.address; });
  return next != pieces.end() && next->address < chunk.address + chunk.size;
}

}  // namespace

Bytes DriverSplit::direct_bytes() const {
  Bytes total = 0;
  for (const Chunk* chunk : direct) total += chunk->size;
  return total;
}

DriverSplit split_by_owner(std::span<const PoolState* const> states, const PoolIdentity& where) {
  DriverSplit split;
  std::vector<const Chunk*> rest;
  std::vector<const PoolState*> frameworks;
  for (const PoolState* state : states) {
    const PoolIdentity& pool = state->pool;
    if (!share_memory(pool, where)) continue;
    if (is_framework(pool)) frameworks.push_back(state);
    if (pool.allocator != Allocator::kDriver) continue;
    for (const Chunk& chunk : state->chunks) rest.push_back(&chunk);
  }
  for (const PoolState* state : frameworks) {
    FrameworkShare& share = split.frameworks.emplace_back(FrameworkShare{state});
    const auto take = [&](const auto& belongs) {
      std::erase_if(rest, [&](const Chunk* chunk) {
        if (!belongs(*chunk)) return false;
        share.reserved += chunk->size;
        share.chunks.push_back(chunk);
        return true;
      });
    };
    take([&](const Chunk& chunk) {
      return chunk.kind != ChunkKind::kVirtual && chunk.kind != ChunkKind::kArray &&
             (overlaps(state->regions, chunk) || overlaps(state->chunks, chunk));
    });
    // Virtual memory has handles and no addresses, so it can only be matched by amount.
    const Bytes reserved = state->reserved();
    take([&](const Chunk& chunk) {
      return chunk.kind == ChunkKind::kVirtual && share.reserved < reserved;
    });
    share.reserved = std::max(reserved, share.reserved);
  }
  split.direct = std::move(rest);
  return split;
}

DriverSplit split_pool(const PoolState& state, std::span<const PoolState* const> others) {
  if (state.pool.allocator != Allocator::kDriver) return {.direct = chunks_in(state)};
  std::vector<const PoolState*> states{&state};
  std::ranges::copy_if(others, std::back_inserter(states),
                       [](const PoolState* other) { return is_framework(other->pool); });
  return split_by_owner(states, state.pool);
}

std::vector<const PoolState*> states_at(const Failure& failure) {
  std::vector<const PoolState*> states;
  if (failure.state) states.push_back(&*failure.state);
  for (const PoolState& state : failure.other_pools) states.push_back(&state);
  return states;
}

const PoolState* filled_state(const Failure& failure) {
  for (const PoolState& state : failure.other_pools) {
    if (state.pool.name == failure.for_region_of) return &state;
  }
  return failure.state ? &*failure.state : nullptr;
}

std::vector<const PoolState*> states_at_peak(const Pool& pool) {
  std::vector<const PoolState*> states;
  states.reserve(pool.regions_at_peak.size());
  for (const PoolState& state : pool.regions_at_peak) states.push_back(&state);
  return states;
}

std::vector<const PoolState*> states_at_end(const Process& process) {
  std::vector<const PoolState*> states;
  for (const Pool& pool : process.pools) {
    if (pool.end) states.push_back(&*pool.end);
  }
  return states;
}

}  // namespace oomtape
