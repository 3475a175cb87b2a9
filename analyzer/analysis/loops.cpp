#include "analyzer/analysis/loops.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/markers.h"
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

bool is_most(std::size_t part, std::size_t whole) { return 3 * part >= 2 * whole; }

struct Candidate {
  Loop loop;
  Beats beats;
  std::size_t rank = 0;  // by how many kinds of request keep its rhythm
  double covered = 0;    // the bytes that ordinary steps ask for
  bool frees = false;    // in most steps
  // What many of its turns took is freed at once, as a pass frees what its layers took.
  bool unwinds = false;
  bool frees_most = false;  // of what it takes, within two turns
};

// For each kind, whether most steps have it. A step of more than `longest` requests is not looked
// at, and is taken to have every kind.
Flags regular_kinds(const RequestStream& stream, const Beats& beats, std::size_t longest) {
  struct Seen {
    std::uint32_t steps = 0;
    std::uint32_t last = 0;
  };
  std::vector<Seen> seen(stream.ever_freed.size());
  std::size_t skipped = 0;
  for (std::uint32_t step = 1; step < beats.size(); ++step) {
    const auto kinds = std::span(stream.kinds).first(beats[step]).subspan(beats[step - 1]);
    if (kinds.size() > longest) {
      ++skipped;
      continue;
    }
    for (const std::uint32_t kind : kinds) {
      seen[kind] = {seen[kind].steps + (seen[kind].last != step ? 1 : 0), step};
    }
  }
  Flags regular(seen.size());
  std::ranges::transform(seen, regular.begin(), [&](const Seen& kind) {
    return is_most(kind.steps + skipped, beats.size() - 1);
  });
  return regular;
}

// What is never freed does not make a step unusual: it is warm-up, a cache or a leak.
bool is_ordinary(const RequestStream& stream, const Flags& regular, std::uint32_t begin,
                 std::uint32_t end) {
  std::size_t unusual = 0;
  for (std::uint32_t i = begin; i < end; ++i) {
    unusual += (regular[stream.kinds[i]] ^ 1) & (stream.is_freed(i) ? 1 : 0);
  }
  return 5 * unusual <= end - begin;
}

// Beats that fall at random show it in their short steps, which have few of the requests.
bool may_be_mostly_ordinary(const RequestStream& stream, const Beats& beats) {
  const std::size_t steps = beats.size() - 1;
  const std::size_t longest = (beats.back() - beats.front()) / steps * 9 / 10;
  const Flags regular = regular_kinds(stream, beats, longest);
  std::size_t possible = steps;
  for (std::size_t step = 1; step <= steps && is_most(possible, steps); ++step) {
    if (beats[step] - beats[step - 1] > longest) continue;
    if (!is_ordinary(stream, regular, beats[step - 1], beats[step])) --possible;
  }
  return is_most(possible, steps);
}

void compare_steps(const RequestStream& stream, Candidate& candidate) {
  const Beats& beats = candidate.beats;
  const Flags regular = regular_kinds(stream, beats, SIZE_MAX);
  Flags regular_places(stream.place_count);
  std::size_t freeing = 0;
  for (std::size_t step = 1; step < beats.size(); ++step) {
    Bytes bytes = 0;
    for (std::uint32_t i = beats[step - 1]; i < beats[step]; ++i) {
      const auto counts = regular[stream.kinds[i]];
      regular_places[stream.places[i]] |= counts;
      bytes += counts * stream.sizes[i];
    }
    candidate.loop.ordinary.push_back(is_ordinary(stream, regular, beats[step - 1], beats[step]));
    if (candidate.loop.ordinary.back()) candidate.covered += static_cast<double>(bytes);
    if (stream.frees_before[beats[step]] > stream.frees_before[beats[step - 1]]) ++freeing;
  }
  candidate.loop.regular.assign(regular_places.begin(), regular_places.end());
  candidate.frees = 2 * freeing >= beats.size() - 1;
}

void weigh_lifetimes(const RequestStream& stream, Candidate& candidate) {
  const Beats& beats = candidate.beats;
  double taken = 0;
  double freed_soon = 0;
  double freed_late = 0;
  std::vector<bool> frees_late(beats.size() + 1);
  std::size_t release = 1;  // the first beat that is not before the latest late free
  for (std::size_t step = 1; step < beats.size(); ++step) {
    for (std::uint32_t i = beats[step - 1]; i < beats[step]; ++i) {
      const auto size = static_cast<double>(stream.sizes[i]);
      taken += size;
      if (!stream.is_freed(i)) continue;
      const std::uint32_t freed = stream.ends[i];
      if (step + 1 == beats.size() || freed <= beats[step + 1]) {
        freed_soon += size;
        continue;
      }
      freed_late += size;
      if (freed <= beats[release - 1] || (release < beats.size() && freed > beats[release])) {
        release = std::ranges::lower_bound(beats, freed) - beats.begin();
      }
      frees_late[release] = true;
    }
  }
  const auto releases = static_cast<std::size_t>(std::ranges::count(frees_late, true));
  candidate.unwinds = 2 * freed_late > freed_soon && 2 * releases < beats.size();
  candidate.frees_most = 3 * freed_soon > 2 * taken;
}

Candidate measure(const Trace& trace, const RequestStream& stream, Beats beats) {
  Candidate candidate{.beats = std::move(beats)};
  candidate.loop.marker = stream.places[candidate.beats.front()];
  compare_steps(stream, candidate);
  weigh_lifetimes(stream, candidate);
  const Stack& stack = site_of(trace.places[candidate.loop.marker]).stack;
  candidate.loop.evaluates = prediction_frame(stack) != nullptr;
  return candidate;
}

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

// A size recurs by chance too, where batches vary. Only a step comes at an even pace.
bool keeps_pace(const Beats& beats) {
  std::size_t even = 1;
  for (std::size_t i = 2; i < beats.size(); ++i) {
    const std::uint32_t a = beats[i] - beats[i - 1];
    const std::uint32_t b = beats[i - 1] - beats[i - 2];
    if (4 * std::min(a, b) >= 3 * std::max(a, b) || std::max(a, b) == std::min(a, b) + 1) ++even;
  }
  return 10 * even >= 9 * (beats.size() - 1);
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
  loop.by_step_id = align_with_step_ids(stream, candidate.beats);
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
