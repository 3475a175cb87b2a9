// A pool's regions at one instant, in few enough cells to draw.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/model/pool.h"

namespace oomtape {

struct Cell {
  enum class Kind {
    kLive,
    kFree,
    kCrumbs,    // neighbours that are each too small to draw
    kUnlisted,  // by a dump that was cut
  };
  Kind kind = Kind::kLive;
  Address address = 0;
  Bytes size = 0;
  const Chunk* chunk = nullptr;  // of a live one, or the largest among crumbs
  bool starts_region = false;
  // Of crumbs.
  std::uint64_t chunks = 0;
  Bytes in_use = 0;
};

// By address. The `most` largest pieces and the largest hole have cells of their own. A driver's
// pool has no regions, and so only live cells.
std::vector<Cell> cells_of(const PoolState& state, std::size_t most);

}  // namespace oomtape
