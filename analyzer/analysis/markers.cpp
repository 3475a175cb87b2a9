#include "analyzer/analysis/markers.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <unordered_set>

namespace oomtape {
namespace {

constexpr std::size_t kFewestBeats = 3;
constexpr std::size_t kMostRhythms = 16;
// How many of the latest rhythms a kind is compared with, which keeps the time linear.
constexpr std::size_t kRhythmsCompared = 32;

// The beats of one kind.
struct Tally {
  std::uint32_t count = 0;
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  std::uint32_t last_step = 0;
};

// Requests of one kind are one beat while they have one step id. Without ids they are one while
// they follow each other and some are still live, as the outputs of a row of layers are.
std::vector<Tally> tally_beats(const RequestStream& stream, Beats& of_all_kinds) {
  std::vector<Tally> tallies(stream.ever_freed.size());
  std::optional<std::uint32_t> previous;  // of the kinds that are freed: warm-up interrupts no run
  std::uint32_t run_lasts_until = 0;
  for (std::uint32_t i = 0; i < stream.kinds.size(); ++i) {
    const std::uint32_t kind = stream.kinds[i];
    const std::uint32_t step = stream.steps[i];
    Tally& own = tallies[kind];
    const bool in_run = previous && stream.kinds[*previous] == kind &&
                        (stream.likeness == Likeness::kPlaceAfterFree
                             ? stream.frees_before[i] == stream.frees_before[*previous]
                             : run_lasts_until > i);
    if (!in_run && !(is_step_id(step) && own.last_step == step)) {
      own = {own.count + 1, own.count == 0 ? i : own.first, i, step};
      of_all_kinds.push_back(i);
    }
    if (stream.ever_freed[kind] == 0) continue;
    run_lasts_until = in_run ? std::max(run_lasts_until, stream.ends[i]) : stream.ends[i];
    previous = i;
  }
  return tallies;
}

struct Rhythm {
  std::size_t count = 0;  // of beats, for the kind that has the most
  std::uint32_t kind = 0;
  std::size_t members = 0;
  bool frees = false;
};

// The window may cut a step at either end, so a kind may have one beat fewer than another.
bool keep_time(const Tally& a, const Tally& b) {
  const auto near = [&](std::uint32_t x, std::uint32_t y) {
    return std::max(x, y) - std::min(x, y) <= 2 * (a.last - a.first) / (a.count - 1);
  };
  return near(a.first, b.first) && near(a.last, b.last);
}

// An op may reuse its input's buffer, as the threads happen to run, and so ask for nothing in one
// call of its function. `kind` has then missed a beat that `fuller` has.
bool skips_a_call(const RequestStream& stream, const Tally& kind, const Tally& fuller) {
  const auto in_one_call = [&](std::uint32_t a, std::uint32_t b) {
    return is_step_id(stream.steps[a]) && stream.steps[a] == stream.steps[b];
  };
  return kind.count < fuller.count &&
         (in_one_call(kind.first, fuller.first) ||
          (stream.span.from == 0 && in_one_call(kind.last, fuller.last)));
}

// Numbers each pair of place and size, and returns how many there are.
std::size_t number_by_size(const RequestStream& stream, std::vector<std::uint32_t>& kinds) {
  using Key = std::pair<PlaceId, Bytes>;
  const auto hash = [](const Key& key) noexcept { return key.second * 1'000'003 + key.first; };
  std::unordered_map<Key, std::uint32_t, decltype(hash)> numbers;
  // Most places keep to one size.
  std::vector<std::optional<std::pair<Bytes, std::uint32_t>>> latest(stream.place_count);
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const Key key{stream.places[i], stream.sizes[i]};
    auto& known = latest[key.first];
    if (!known || known->first != key.second) {
      known.emplace(key.second, numbers.try_emplace(key, numbers.size()).first->second);
    }
    kinds[i] = known->second;
  }
  return numbers.size();
}

}  // namespace

RequestStream::RequestStream(const Trace& trace, Span of)
    : span(of), place_count(trace.places.size()) {
  const auto at = [&](Tick tick) {
    return std::ranges::lower_bound(trace.lives, tick, {}, &Life::born);
  };
  requests = {at(span.from), at(span.to)};
  frees_before.resize(requests.size() + 1);
  const auto count_free = [&](const Life& life) {
    if (life.freed > span.from && life.freed < span.to) ++frees_before[life.freed - span.from];
  };
  std::for_each(trace.lives.begin(), at(span.from), count_free);
  places.resize(requests.size());
  sizes.resize(requests.size());
  steps.resize(requests.size());
  ends.resize(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Life& life = requests[i];
    count_free(life);
    places[i] = life.place;
    sizes[i] = life.size;
    steps[i] = life.step;
    ends[i] = static_cast<std::uint32_t>(std::min(life.freed, span.to) - span.from);
  }
  std::partial_sum(frees_before.begin(), frees_before.end(), frees_before.begin());
  sort_into_kinds(Likeness::kPlace);
}

void RequestStream::sort_into_kinds(Likeness by) {
  likeness = by;
  kinds = places;
  ever_freed.assign(by == Likeness::kPlaceAndSize ? number_by_size(*this, kinds) : place_count, 0);
  for (std::uint32_t i = 0; i < kinds.size(); ++i) ever_freed[kinds[i]] |= is_freed(i) ? 1 : 0;
}

std::vector<Beats> recurring_requests(const RequestStream& stream) {
  Beats all;
  all.reserve(stream.kinds.size());
  const std::vector<Tally> tallies = tally_beats(stream, all);
  std::vector<std::uint32_t> kinds;
  for (std::uint32_t kind = 0; kind < tallies.size(); ++kind) {
    if (tallies[kind].count >= kFewestBeats) kinds.push_back(kind);
  }
  std::ranges::stable_sort(kinds, std::ranges::greater{},
                           [&](std::uint32_t kind) { return tallies[kind].count; });
  std::vector<Rhythm> rhythms;
  for (const std::uint32_t kind : kinds) {
    const Tally& own = tallies[kind];
    const auto latest = std::span(rhythms).last(std::min(rhythms.size(), kRhythmsCompared));
    const auto found = std::ranges::find_if(latest, [&](const Rhythm& rhythm) {
      return rhythm.count <= own.count + 1 && keep_time(tallies[rhythm.kind], own);
    });
    Rhythm& rhythm = found != latest.end() ? *found : rhythms.emplace_back(Rhythm{own.count, kind});
    if (kind < rhythm.kind && !skips_a_call(stream, own, tallies[rhythm.kind])) rhythm.kind = kind;
    ++rhythm.members;
    rhythm.frees |= stream.ever_freed[kind] != 0;
  }
  std::erase_if(rhythms, [](const Rhythm& rhythm) { return !rhythm.frees; });
  std::ranges::stable_sort(rhythms, std::ranges::greater{}, &Rhythm::members);
  rhythms.resize(std::min(rhythms.size(), kMostRhythms));
  std::vector<Beats> chosen(rhythms.size());
  std::vector<Beats*> chosen_for(tallies.size());
  for (std::size_t i = 0; i < rhythms.size(); ++i) chosen_for[rhythms[i].kind] = &chosen[i];
  for (const std::uint32_t beat : all) {
    if (Beats* beats = chosen_for[stream.kinds[beat]]) beats->push_back(beat);
  }
  return chosen;
}

Beats first_of_each_step_id(const RequestStream& stream) {
  std::unordered_set<std::uint32_t> seen;
  Beats beats;
  for (std::uint32_t i = 0; i < stream.requests.size(); ++i) {
    const std::uint32_t step = stream.steps[i];
    if (is_step_id(step) && seen.insert(step).second) beats.push_back(i);
  }
  return beats.size() >= kFewestBeats ? beats : Beats{};
}

bool step_ids_count_up(const RequestStream& stream, const Beats& beats) {
  // Runs that allocate nothing in this pool leave gaps.
  constexpr std::uint32_t kWidestGap = 1024;
  const auto jumps = [&](std::uint32_t a, std::uint32_t b) {
    return stream.requests[b].step - stream.requests[a].step > kWidestGap;
  };
  return !beats.empty() && std::ranges::adjacent_find(beats, jumps) == beats.end();
}

bool align_with_step_ids(const RequestStream& stream, Beats& beats) {
  std::size_t aligned = 0;
  std::uint32_t earliest = 0;
  for (std::uint32_t& beat : beats) {
    const Life& marker = stream.requests[beat];
    const auto since = stream.requests.subspan(earliest);
    earliest = beat + 1;
    if (!is_step_id(marker.step)) continue;
    beat = std::ranges::find(since, marker.step, &Life::step)->born - stream.span.from;
    ++aligned;
  }
  return aligned > beats.size() / 2;
}

}  // namespace oomtape
