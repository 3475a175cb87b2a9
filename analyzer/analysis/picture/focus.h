// The pool and the instant that a picture of a report is about.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "analyzer/analysis/grouping.h"
#include "analyzer/analysis/report.h"

namespace oomtape {

struct Focus {
  const Process* process = nullptr;
  PoolIdentity pool;
  const PoolState* state = nullptr;  // null where a log lists no chunks
  const Failure* failure = nullptr;  // null at a peak
  HolderNamer namer;
  // In a driver's pool: the frameworks' pools, by the address and size of their regions.
  std::map<std::pair<Address, Bytes>, std::string> regions;

  // "GPU_0_bfc", with its rank if there are several.
  std::string name;

  [[nodiscard]] bool is_region(const Chunk& chunk) const {
    return regions.contains({chunk.address, chunk.size});
  }
  // Of any of the pool's chunks, at any time.
  [[nodiscard]] std::string holder_name(const Chunk& chunk) const {
    return is_region(chunk) ? regions.at({chunk.address, chunk.size}) : namer(chunk);
  }
  [[nodiscard]] std::optional<Time> instant() const {
    return failure ? failure->time : state->time;
  }
  [[nodiscard]] const char* when() const { return failure ? "at the failure" : "at its peak"; }
};

// The refusing pool at the failure, else the largest at its peak. Absent if there is neither.
std::optional<Focus> focus_of(const Report& report, std::optional<Grouping> by);

}  // namespace oomtape
