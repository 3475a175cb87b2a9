// Two runs' memory side by side, step by step, and where they first part.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analyzer/analysis/compare/footprint.h"
#include "analyzer/analysis/steps.h"

namespace oomtape {

// One run's part in a comparison.
struct Subject {
  const Process* process = nullptr;
  const Pool* pool = nullptr;        // null where a log does not describe it
  const Failure* failure = nullptr;  // if that is the instant that is compared
  Footprint footprint;
  std::vector<Steps> steps;
};

// Those of its pool, up to its failure if it has one.
std::vector<Steps> steps_of(const Subject& subject);

// The most that was in use from one position to another, both included.
struct Stretch {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  Bytes peak = 0;
  bool exact = true;  // otherwise the ring has lost these steps, and only totals are left
};

// A position of which the trace has every request.
struct Point {
  std::uint64_t position = 0;
  Bytes peak = 0;
  Time time;  // of its last request
  std::span<const Life> requests;
};

struct Curve {
  std::vector<Stretch> stretches;  // ascending
  std::optional<Bytes> after;      // the peak of what followed the last step, such as evaluation
  std::vector<Point> latest;       // of the exact steps that did not fail; ascending
};

struct Timelines {
  // A position is a step, and 0 is start-up. If neither run has steps, it is so many requests.
  std::optional<std::uint64_t> requests_per_position;
  std::array<Curve, 2> curves;
};

// Absent unless both are tapes.
std::optional<Timelines> timelines_of(const Subject& a, const Subject& b);

struct Parting {
  std::optional<std::uint64_t> position;  // absent if it is after the last step
  bool exact = true;
  Bytes a = 0;
  Bytes b = 0;
};

// Where both have been, and first differ by more than `noise`.
std::optional<Parting> parting_of(const Timelines& timelines, Bytes noise);

}  // namespace oomtape
