// A run over time: its pool by holder, with limits and what happened, and the host's memory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/picture/bands.h"

namespace oomtape {

// One figure over time. Each value holds until the next.
struct Line {
  std::string name;
  std::vector<std::pair<Time, Bytes>> points;
};

struct Limit {
  std::string name;
  Bytes bytes = 0;
};

struct Strip {
  std::string name;
  std::vector<Line> lines;
  std::optional<Limit> limit;
};

struct Mark {
  enum class Kind { kStep, kTolerated, kFailure, kPeak, kCrash };
  Kind kind = Kind::kStep;
  Time time;
  std::string text;
};

struct Timeline {
  Time start;
  Time end;
  Bands bands;
  std::vector<Limit> limits;
  std::vector<Mark> marks;
  std::vector<Strip> strips;  // pinned and host memory
};

// Of the focus's pool. `process` is the focus's own, as its events were read.
std::optional<Timeline> timeline_of(const Report& report, const Focus& focus,
                                    const Process& process, const EventSource& events);

// The most that a pool had in use in each of its intervals.
Line coarse_line(const Pool& pool);

}  // namespace oomtape
