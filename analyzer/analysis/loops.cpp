#include "analyzer/analysis/loops.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/loop_candidate.h"
#include "analyzer/model/parallel.h"

namespace oomtape {
namespace {

constexpr std::size_t kMostLoops = 3;
// A loop that turns more often than this, and frees most of what it takes, is not over layers.
constexpr std::size_t kMostLayers = 256;
// With fewer, even an even pace may be chance.
constexpr std::size_t kFewestStepsBySize = 6;
constexpr std::size_t kFewestPacedSteps = 16;
constexpr Duration kShortestPacedStep{1000};
// A random step id with fewer requests than this is one eager op.
constexpr std::size_t kFewestRequestsOfFunction = 8;
constexpr double kLargestScalar = 512;  // bytes, as allocators round it

// Whether all of it happens inside one pass over a model's layers or parameters.
bool is_over_layers(const Trace& trace, const Candidate& candidate) {
  if (candidate.beats.size() > kMostLayers && candidate.frees_most && !candidate.unwinds) {
    return false;
  }
  std::optional<Passes> common;
  for (PlaceId place = 0; place < trace.places.size(); ++place) {
    if (!candidate.loop.regular[place]) continue;
    const Passes passes = passes_of(site_of(trace.places[place]).stack);
    common = common.value_or(passes) & passes;
    if (common->none()) return false;
  }
  return common.has_value();
}

// The share of steps that are about as long as the one before.
double evenness_of(const Beats& beats) {
  std::size_t even = 1;
  for (std::size_t i = 2; i < beats.size(); ++i) {
    const std::uint32_t a = beats[i] - beats[i - 1];
    const std::uint32_t b = beats[i - 1] - beats[i - 2];
    if (4 * std::min(a, b) >= 3 * std::max(a, b) || std::max(a, b) == std::min(a, b) + 1) ++even;
  }
  return static_cast<double>(even) / static_cast<double>(beats.size() - 1);
}

// A size recurs by chance too, where batches vary. Only a step comes at an even pace.
bool keeps_pace(const Beats& beats) { return evenness_of(beats) >= 0.9; }

// A loop's steps are about equally long, or at least begin alike.
bool is_by_chance(const RequestStream& stream, const Beats& beats) {
  constexpr std::size_t kOpening = 3;  // requests
  if (beats.size() < kFewestStepsBySize || evenness_of(beats) >= 0.5) return false;
  const auto opening = [&](std::uint32_t beat) {
    return std::span(stream.places).subspan(beat, std::min(kOpening, stream.places.size() - beat));
  };
  std::size_t alike = 0;
  for (std::size_t i = 1; i < beats.size(); ++i) {
    if (std::ranges::equal(opening(beats[i - 1]), opening(beats[i]))) ++alike;
  }
  return 3 * alike < beats.size();
}

// A graph optimizer makes thousands of scalars, in loops of its own.
bool is_over_scalars(const RequestStream& stream, const Candidate& candidate) {
  const double requests = candidate.beats.back() - candidate.beats.front();
  if (candidate.covered > kLargestScalar * requests) return false;
  double all = 0;
  for (const Bytes size : stream.sizes) all += static_cast<double>(size);
  return candidate.covered < all / 2;
}

std::optional<Candidate> candidate_of(const Trace& trace, const RequestStream& stream,
                                      Beats beats) {
  if ((stream.likeness == Likeness::kPlaceAndSize && !keeps_pace(beats)) ||
      !may_be_mostly_ordinary(stream, beats)) {
    return std::nullopt;
  }
  Candidate candidate = measure(trace, stream, std::move(beats));
  const std::vector<bool>& ordinary = candidate.loop.ordinary;
  if (!candidate.frees || !is_most(std::ranges::count(ordinary, true), ordinary.size()) ||
      is_over_scalars(stream, candidate) || is_over_layers(trace, candidate)) {
    return std::nullopt;
  }
  return candidate;
}

// The finest first.
std::vector<Candidate> candidates_by_pattern(const Trace& trace, const RequestStream& stream) {
  std::vector<Beats> rhythms = recurring_requests(stream);
  std::vector<std::optional<Candidate>> measured(rhythms.size());
  for_each_index(rhythms.size(), [&](std::size_t index) {
    measured[index] = candidate_of(trace, stream, std::move(rhythms[index]));
  });
  std::vector<Candidate> candidates;
  for (std::optional<Candidate>& candidate : measured) {
    if (!candidate) continue;
    candidate->rank = candidates.size();
    candidates.push_back(std::move(*candidate));
  }
  std::ranges::stable_sort(candidates, std::ranges::greater{},
                           [](const Candidate& candidate) { return candidate.beats.size(); });
  return candidates;
}

// Layers nest in steps, and steps in epochs. The step is the finest loop that makes up much of the
// job and gives back what it takes. Training goes before evaluation, however long that is.
const Candidate& main_candidate(const std::vector<Candidate>& candidates) {
  const bool trains = std::ranges::any_of(
      candidates, [](const Candidate& candidate) { return !candidate.loop.evaluates; });
  const auto competes = [&](const Candidate& it) { return it.loop.evaluates != trains; };
  double most = 0;
  for (const Candidate& candidate : candidates) {
    if (competes(candidate)) most = std::max(most, candidate.covered);
  }
  const auto fitness = [&](const Candidate& candidate) {
    return std::pair(competes(candidate) && 2 * candidate.covered >= most, !candidate.unwinds);
  };
  const Candidate& finest = *std::ranges::max_element(candidates, {}, fitness);
  // A few beats more are stray ones, so go by the rhythm that more kinds of request keep.
  return *std::ranges::min_element(candidates, {}, [&](const Candidate& candidate) {
    const bool as_good = fitness(candidate) == fitness(finest) &&
                         is_most(candidate.beats.size(), finest.beats.size());
    return std::pair(!as_good, candidate.rank);
  });
}

bool share_a_place(const Loop& a, const Loop& b) {
  for (std::size_t place = 0; place < a.regular.size(); ++place) {
    if (a.regular[place] && b.regular[place]) return true;
  }
  return false;
}

Loop finish(const RequestStream& stream, Candidate candidate) {
  Loop loop = std::move(candidate.loop);
  loop.end = stream.span.from + candidate.beats.back() + 1;
  for (const Life& life : stream.requests.subspan(candidate.beats.back())) {
    if (loop.regular[life.place]) loop.end = life.born + 1;
  }
  if (align_with_step_ids(stream, candidate.beats)) {
    loop.found_by = Loop::Evidence::kStepId;
  } else if (is_by_chance(stream, candidate.beats)) {
    loop.found_by = Loop::Evidence::kRecurrence;
  }
  for (const std::uint32_t beat : candidate.beats) loop.starts.push_back(stream.span.from + beat);
  return loop;
}

std::vector<Loop> loops_by_pattern(const Trace& trace, const RequestStream& stream) {
  const std::vector<Candidate> candidates = candidates_by_pattern(trace, stream);
  if (candidates.empty()) return {};
  std::vector<Loop> loops{finish(stream, main_candidate(candidates))};
  for (const Candidate& candidate : candidates) {
    const auto overlaps = [&](const Loop& loop) { return share_a_place(loop, candidate.loop); };
    // One that keeps much of what it takes is more likely a pass whose function has no known name.
    if (loops.size() < kMostLoops && candidate.frees_most &&
        std::ranges::none_of(loops, overlaps)) {
      loops.push_back(finish(stream, candidate));
    }
  }
  return loops;
}

// For steps that are all different, as when each adds ops to the graph.
std::vector<Loop> loop_by_step_ids(const Trace& trace, const RequestStream& stream) {
  const Beats beats = first_of_each_step_id(stream);
  if (beats.empty()) return {};
  const Candidate candidate = measure(trace, stream, beats);
  const bool functions =
      candidate.frees && stream.requests.size() >= kFewestRequestsOfFunction * beats.size();
  if (!functions && !step_ids_count_up(stream, beats)) return {};
  Loop loop = finish(stream, candidate);
  loop.end = stream.span.to;
  return {loop};
}

}  // namespace

std::vector<Loop> find_loops(const Trace& trace, Span span) {
  RequestStream stream(trace, span);
  std::vector<Loop> loops = loops_by_pattern(trace, stream);
  if (loops.empty()) loops = loop_by_step_ids(trace, stream);
  if (!loops.empty()) return loops;
  stream.sort_into_kinds(Likeness::kPlaceAndSize);
  loops = loops_by_pattern(trace, stream);
  if (!loops.empty() && loops.front().starts.size() >= kFewestStepsBySize) return loops;
  stream.sort_into_kinds(Likeness::kPlaceAfterFree);
  std::vector<Loop> by_frees = loops_by_pattern(trace, stream);
  return by_frees.empty() ? loops : by_frees;
}

std::optional<Loop> find_paced_loop(const Trace& trace, Span span, Time now) {
  const RequestStream stream(trace, span);
  Beats beats;
  std::vector<Duration> pauses;
  for (std::uint32_t i = 0; i < stream.requests.size(); ++i) {
    if (stream.kinds[i] != stream.kinds.back()) continue;
    if (!beats.empty())
      pauses.push_back(stream.requests[i].time - stream.requests[beats.back()].time);
    beats.push_back(i);
  }
  if (beats.size() < kFewestPacedSteps) return std::nullopt;
  std::ranges::sort(pauses);
  const Time last = stream.requests.back().time;
  if (pauses[pauses.size() / 2] < kShortestPacedStep ||
      now - last > (last - stream.requests[beats.front()].time) / 4) {
    return std::nullopt;
  }
  const Candidate candidate = measure(trace, stream, std::move(beats));
  return is_over_layers(trace, candidate) ? std::nullopt : std::optional(finish(stream, candidate));
}

}  // namespace oomtape
