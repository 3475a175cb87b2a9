#include "analyzer/analysis/loop_candidate.h"

#include <algorithm>
#include <utility>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"

namespace oomtape {
namespace {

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

}  // namespace

Candidate measure(const Trace& trace, const RequestStream& stream, Beats beats) {
  Candidate candidate{.beats = std::move(beats)};
  candidate.loop.marker = stream.places[candidate.beats.front()];
  compare_steps(stream, candidate);
  weigh_lifetimes(stream, candidate);
  const Stack& stack = site_of(trace.places[candidate.loop.marker]).stack;
  candidate.loop.evaluates = prediction_frame(stack) != nullptr;
  return candidate;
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

}  // namespace oomtape
