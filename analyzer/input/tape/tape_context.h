// What the parts of the tape reader share while they read one tape.
#pragma once

#include <algorithm>
#include <map>

#include "analyzer/input/tape/pool_history.h"
#include "analyzer/input/tape/site_table.h"
#include "analyzer/model/pool.h"

namespace oomtape {

struct TapePool {
  tape::Pool facts;
  PoolIdentity identity;
  PoolHistory history;
  const tape::Records* catalog = nullptr;
  std::optional<ReplayState> end;
  // The counts of events at the refusals that mattered.
  std::vector<std::uint64_t> turning_points;
};

struct TapeContext {
  TapeImage& image;
  SiteTable& sites;
  std::map<std::uint32_t, TapePool>& pools;  // by id
  bool brief = false;
  bool traces = true;

  [[nodiscard]] Time time(std::uint64_t tape_time) const {
    return Time(Duration(std::min(image.header().wall_time(), kLatestTapeTime) +
                         std::min(tape_time, kLatestTapeTime)));
  }
};

// A field of a message, where it is present.
#define OOMTAPE_FIELD(message, name) \
  ((message).has_##name() ? std::optional((message).name()) : std::nullopt)

}  // namespace oomtape
