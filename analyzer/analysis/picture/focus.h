// The pool and the instant that a picture of a report is about.
#pragma once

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
  HolderNamer holder_name;           // of any of the pool's chunks, at any time

  // "GPU_0_bfc", with its rank if there are several.
  std::string name;

  [[nodiscard]] std::optional<Time> instant() const {
    return failure ? failure->time : state->time;
  }
  [[nodiscard]] const char* when() const { return failure ? "at the failure" : "at its peak"; }
};

// The refusing pool at the failure, else the largest at its peak. Absent if there is neither.
std::optional<Focus> focus_of(const Report& report, std::optional<Grouping> by);

}  // namespace oomtape
