// Finds the loops of a job in the order of its requests. docs/growth.md gives the rules.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/model/trace.h"

namespace oomtape {

// Requests that repeat: the steps of training, or the batches of an evaluation.
struct Loop {
  enum class Evidence {
    kPattern,
    kStepId,      // the framework's ids set the boundaries
    kRecurrence,  // requests come in no fixed order, and the turns of one only stand in for steps
  };

  std::vector<Tick> starts;    // of its steps; at least three, and the last may be unfinished
  std::vector<bool> ordinary;  // for each finished step: whether it was like most others
  std::vector<bool> regular;   // for each place: whether most steps make a request there
  PlaceId marker = 0;          // where a step makes its first request
  Tick end = 0;                // just after the last request of its last step
  Evidence found_by = Evidence::kPattern;
  bool evaluates = false;
};

// The main loop first, then at most two that share nothing with it. Empty where nothing repeats
// but the layers of one pass or requests that free nothing. `span` lies within one of the trace's.
std::vector<Loop> find_loops(const Trace& trace, Span span);

// For a job that works in buffers that it already has, so that all its steps show is the one
// request that they forget to free. Only the pauses tell that from filling memory; they must last
// to `now`.
std::optional<Loop> find_paced_loop(const Trace& trace, Span span, Time now);

}  // namespace oomtape
