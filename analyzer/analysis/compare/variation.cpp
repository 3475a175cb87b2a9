#include "analyzer/analysis/compare/variation.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "analyzer/analysis/compare/differences.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/markers.h"

namespace oomtape {
namespace {

constexpr std::size_t kNeighbours = 8;
// A step at either end is chance if it stands out at most this many times as far as the others.
constexpr Bytes kOutlierFactor = 3;

using Series = std::vector<std::int64_t>;

// The lesser of the largest rise and the largest fall, so that a trend or a shift is none.
Bytes swing_of(std::span<const std::int64_t> series) {
  std::int64_t least = series.front();
  std::int64_t most = least;
  Bytes rise = 0;
  Bytes fall = 0;
  for (const std::int64_t value : series) {
    least = std::min(least, value);
    most = std::max(most, value);
    rise = std::max(rise, static_cast<Bytes>(value) - least);
    fall = std::max(fall, static_cast<Bytes>(most) - value);
  }
  return std::min(rise, fall);
}

// A high step at the end has no fall after it, and one at the start no rise before it, so each end
// is taken to come back down. That needs the steps between to vary too: the first step also warms
// up, and the last may be unfinished.
Bytes chance_in(Series series) {
  if (series.size() < 3) return 0;
  const Bytes between = swing_of(std::span(series).subspan(1, series.size() - 2));
  const std::size_t near = std::min(kNeighbours, series.size());
  const std::int64_t before = std::ranges::min(std::span(series).first(near));
  series.push_back(std::ranges::min(std::span(series).last(near)));
  series.insert(series.begin(), before);
  return std::min(swing_of(series), kOutlierFactor * between);
}

// An epoch's last batch is smaller, which says nothing about the peak. So a step among the lowest
// tenth counts only if it asks for the sizes that a usual one does.
std::vector<Point> without_small_batches(std::vector<Point> steps) {
  if (steps.empty()) return steps;
  std::ranges::stable_sort(steps, {}, &Point::peak);
  std::unordered_map<PlaceId, std::unordered_set<Bytes>> usual;
  for (const Life& life : steps[steps.size() / 2].requests) usual[life.place].insert(life.size);
  const auto has_other_sizes = [&](const Point& step) {
    return std::ranges::any_of(step.requests, [&](const Life& life) {
      const auto sizes = usual.find(life.place);
      return sizes != usual.end() && !sizes->second.contains(life.size);
    });
  };
  const auto tenth = steps.begin() + std::ssize(steps) / 10;
  steps.erase(std::remove_if(steps.begin(), tenth, has_other_sizes), tenth);
  std::ranges::sort(steps, {}, &Point::position);
  return steps;
}

// A first or last step below all others is not chance: it lacks later state, or is unfinished.
Series peaks_of(const std::vector<Point>& steps) {
  Series peaks(steps.size());
  std::ranges::transform(steps, peaks.begin(), &Point::peak);
  if (peaks.size() < 3) return peaks;
  const std::int64_t least = *std::min_element(peaks.begin() + 1, peaks.end() - 1);
  for (std::int64_t& peak : peaks) peak = std::max(peak, least);
  return peaks;
}

// A graph's ops have the id of its call, where each eager op has its own.
bool is_graph(const Point& step) {
  const std::uint32_t id = step.requests.front().step;
  return is_step_id(id) &&
         2 * std::ranges::count(step.requests, id, &Life::step) > std::ssize(step.requests);
}

std::unordered_set<Bytes> sizes_in(const std::vector<Point>& steps) {
  std::unordered_set<Bytes> sizes;
  for (const Point& step : steps) {
    for (const Life& life : step.requests) sizes.insert(life.size);
  }
  return sizes;
}

Bytes held_before(const Point& step, const Subject& subject) {
  const Life& first = step.requests.front();
  return levels_in(subject.pool->trace, {first.born, first.born + 1}).front() - first.size;
}

}  // namespace

bool run_like_graphs(const Subject& a, const Subject& b, const Timelines& timelines,
                     Bytes tolerance) {
  const std::vector<Point>& in_a = timelines.curves[0].latest;
  const std::vector<Point>& in_b = timelines.curves[1].latest;
  return !timelines.requests_per_position && !in_a.empty() && !in_b.empty() &&
         is_graph(in_a.back()) && is_graph(in_b.back()) &&
         distance(held_before(in_a.back(), a), held_before(in_b.back(), b)) <= tolerance &&
         sizes_in(in_a) == sizes_in(in_b);
}

Bytes variation_of(const Timelines& timelines) {
  if (timelines.requests_per_position) return 0;
  const std::vector<Point> a = without_small_batches(timelines.curves[0].latest);
  const std::vector<Point> b = without_small_batches(timelines.curves[1].latest);
  const Bytes variation = std::max(chance_in(peaks_of(a)), chance_in(peaks_of(b)));
  Series gaps;
  for (const Point& in_a : a) {
    const auto in_b = std::ranges::find(b, in_a.position, &Point::position);
    if (in_b != b.end()) gaps.push_back(change(in_a.peak, in_b->peak));
  }
  // What the runs share leaves no gap between them. What they do not may cancel in part, by chance.
  return gaps.size() > 4 ? std::min(variation, 2 * chance_in(gaps)) : variation;
}

}  // namespace oomtape
