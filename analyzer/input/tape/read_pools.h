#pragma once

#include <map>
#include <optional>

#include "analyzer/input/tape/tape_context.h"
#include "analyzer/model/failure.h"

namespace oomtape {

Chunk chunk_of(TapeContext& tape, const LiveChunk& live);

// The catalog's pools, each replayed to its end.
std::map<std::uint32_t, TapePool> find_pools(TapeImage& image, const tape::Records& catalog);

// `failure`, if not null, gets its figures, which a brief reading cannot give afterwards.
PoolState pool_state(TapeContext& tape, const TapePool& pool, const ReplayState& state,
                     Failure* failure = nullptr);

// All but its refusal counts. `seek` is the time for Pool::sought. Call read_failures first.
Pool read_pool(TapeContext& tape, TapePool& pool, std::optional<Duration> seek);

}  // namespace oomtape
