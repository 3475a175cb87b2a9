// A pool's totals over the whole run, in few enough points to draw, with no peak lost.
#pragma once

#include <functional>
#include <vector>

#include "analyzer/model/event.h"

namespace oomtape {

// It holds until the next.
struct Level {
  Time time;
  std::optional<Bytes> in_use;
  std::optional<Bytes> reserved;
  std::uint64_t event = 0;  // which one with a time led to it, from 1; 0 in a gap
};

// Its events were not kept, so its levels are the most of each of the pool's intervals.
struct Gap {
  Time from;
  Time to;
};

// Gives `sink` the levels in order: all, or where they exceed about `most`, the least, the most and
// the last of each burst of events.
std::vector<Gap> play_levels(const Pool& pool, const EventSource& events, std::uint64_t most,
                             const std::function<void(const Level&)>& sink);

}  // namespace oomtape
