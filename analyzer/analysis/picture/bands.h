// A pool's whole run, divided among its holders.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "analyzer/analysis/levels.h"
#include "analyzer/analysis/picture/focus.h"

namespace oomtape {

inline constexpr std::size_t kMostBands = 7;

struct BandedLevel {
  Level level;
  // The named holders, and then all others. In a gap they are only what outlived it, and so add up
  // to less than is in use.
  std::array<Bytes, kMostBands + 1> bands{};
};

struct Bands {
  std::vector<std::string> names;  // those that were ever largest; the longest lived first
  std::vector<BandedLevel> levels;
  std::vector<Gap> gaps;
};

// A few thousand levels with every peak among them, and each one just before the focus's instant.
// It plays the events twice.
Bands bands_of(const Focus& focus, const Pool& pool, const EventSource& events);

}  // namespace oomtape
