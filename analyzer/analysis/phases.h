// The course of a run, in steps.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analyzer/analysis/growth.h"

namespace oomtape {

struct Phase {
  enum class Kind { kStartUp, kWarmUp, kSteady, kEvaluation, kOther };
  Kind kind = Kind::kSteady;
  std::uint64_t steps = 0;  // of the main loop, or of its own; 0 where it has none
  std::optional<Time> start;
};

const char* name_of(Phase::Kind kind);

struct Course {
  const Pool* pool = nullptr;
  std::uint64_t steps = 0;  // that began
  bool exact = false;       // otherwise the earlier ones are estimated
  Loop::Evidence found_by = Loop::Evidence::kPattern;
  Duration step_time{};
  std::vector<Phase> phases;  // in the order of their starts
};

// `steps` are the pool's, and not empty. `growth`, which may be null, is not taken for warm-up.
Course course_of(const Pool& pool, const std::vector<Steps>& steps,
                 const std::optional<Standing>& standing, const SiteRef& request,
                 const Growth* growth);

}  // namespace oomtape
