#include "analyzer/analysis/compare/timelines.h"

#include <algorithm>
#include <functional>

#include "analyzer/analysis/compare/differences.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"

namespace oomtape {
namespace {

constexpr std::uint64_t kPositionsWithoutSteps = 256;
constexpr std::size_t kLatestSteps = 128;
constexpr std::uint64_t kAfter = UINT64_MAX;

using Position = std::function<std::uint64_t(Tick)>;

bool fails_in_pool(const Subject& subject) {
  return subject.failure != nullptr && subject.failure->state &&
         subject.failure->pool.name == subject.pool->identity.name;
}

Tick last_tick(const Subject& subject) {
  return (fails_in_pool(subject) ? subject.failure->state->tick : subject.pool->allocations)
      .value_or(0);
}

std::vector<Point> points_of(const Trace& trace, Tick until, const Position& position_of) {
  std::vector<Point> points;
  for (const Span& whole : trace.spans) {
    const Span span{whole.from, std::min(whole.to, until)};
    if (span.from >= span.to) continue;
    const std::vector<Bytes> levels = levels_in(trace, span);
    const Life* lives = life_at(trace, span.from);
    // The steps at a span's ends may be there only in part.
    const std::uint64_t cut_first = span.from > 0 ? position_of(span.from - 1) : kAfter - 1;
    const std::uint64_t cut_last = span.to < until ? position_of(span.to) : kAfter - 1;
    for (Tick tick = span.from; tick < span.to; ++tick) {
      const std::uint64_t position = position_of(tick);
      if (position != kAfter && (position == cut_first || position == cut_last)) continue;
      const Life& life = lives[tick - span.from];
      if (points.empty() || points.back().position != position) {
        points.push_back({.position = position, .requests = {&life, 1}});
      }
      Point& point = points.back();
      point.peak = std::max(point.peak, levels[tick - span.from]);
      point.time = life.time;
      point.requests = {point.requests.data(), &life + 1};
    }
  }
  return points;
}

// What the process had taken from the driver by then, beside the pool.
class DirectBytes {
 public:
  explicit DirectBytes(const Subject& subject) {
    if (!is_framework(subject.pool->identity)) return;
    for (const Chunk* chunk : subject.footprint.direct) {
      totals_.emplace_back(chunk->born.value_or(Time()), chunk->size);
    }
    std::ranges::sort(totals_);
    for (std::size_t i = 1; i < totals_.size(); ++i) totals_[i].second += totals_[i - 1].second;
  }

  [[nodiscard]] Bytes at(Time time) const {
    const auto later = std::ranges::upper_bound(totals_, std::pair(time, ~Bytes{0}));
    return later == totals_.begin() ? 0 : std::prev(later)->second;
  }

 private:
  std::vector<std::pair<Time, Bytes>> totals_;
};

// The steps between two points are spread evenly over the time between them.
void fill_gap(Curve& curve, const Point& before, const Point& after,
              const std::vector<Interval>& timeline, const DirectBytes& direct) {
  const auto steps = static_cast<double>(after.position - before.position);
  const std::chrono::duration<double> length = std::max(after.time - before.time, Duration(1));
  std::uint64_t next = before.position + 1;
  for (std::size_t i = 0; i < timeline.size() && next < after.position; ++i) {
    const Time end = i + 1 < timeline.size() ? timeline[i + 1].start : after.time;
    const double share = std::clamp((end - before.time) / length, 0.0, 1.0);
    const std::uint64_t last =
        std::min(before.position + static_cast<std::uint64_t>(share * steps), after.position - 1);
    if (last < next) continue;
    curve.stretches.push_back({next, last, timeline[i].most_in_use + direct.at(end), false});
    next = last + 1;
  }
}

std::vector<Point> latest_steps(std::span<const Point> points, bool last_failed) {
  points = points.first(saturating_sub(points.size(), last_failed ? 1 : 0));
  std::vector<Point> steps;
  for (const Point& point : points.last(std::min(points.size(), kLatestSteps))) {
    if (point.position != 0 && point.position != kAfter) {
      steps.push_back(point);
    }
  }
  return steps;
}

Curve curve_of(const Subject& subject, const Position& position_of, std::uint64_t last_position) {
  std::vector<Point> points = points_of(subject.pool->trace, last_tick(subject), position_of);
  const DirectBytes direct(subject);
  for (Point& point : points) point.peak += direct.at(point.time);
  if (const Failure* failure = subject.failure) {
    if (points.empty() || points.back().position < last_position) {
      points.push_back({last_position, 0, failure->time.value_or(Time())});
    }
    points.back().peak = std::max(points.back().peak, subject.footprint.total());
  }
  Curve curve{.latest = latest_steps(points, subject.failure != nullptr)};
  if (!points.empty() && points.back().position == kAfter) {
    curve.after = points.back().peak;
    points.pop_back();
  }
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Point& point = points[i];
    if (i > 0) fill_gap(curve, points[i - 1], point, subject.pool->timeline, direct);
    Stretch* last = curve.stretches.empty() ? nullptr : &curve.stretches.back();
    // The last one stands alone, for parting_of.
    if (last != nullptr && last->exact && last->peak == point.peak && i + 1 < points.size()) {
      last->to = point.position;
    } else {
      curve.stretches.push_back({point.position, point.position, point.peak});
    }
  }
  return curve;
}

Curve curve_by_steps(const Subject& subject) {
  const Steps& main = subject.steps.front();
  const Position position_of = [&](Tick tick) {
    return tick >= main.loop.end ? kAfter : main.number_at(tick);
  };
  const Tick until = last_tick(subject);
  std::uint64_t last = position_of(saturating_sub(until, 1));
  if (fails_in_pool(subject)) {
    const Trace& trace = subject.pool->trace;
    if (const auto standing = standing_at(trace, subject.steps, until, subject.failure->site)) {
      last = standing->in_step ? standing->step : kAfter;
    }
  }
  return curve_of(subject, position_of, last);
}

// The same in two runs, though lines may have moved.
std::string landmark_of(const SiteRef& site) {
  const Frame* frame = first_meaningful_frame(site_of(site).stack);
  return site_of(site).op + '\n' + (frame != nullptr ? function_text(*frame) : "");
}

std::vector<Tick> requests_at(const Trace& trace, const std::string& landmark) {
  std::vector<bool> is_there;
  is_there.reserve(trace.places.size());
  for (const SiteRef& site : trace.places) is_there.push_back(landmark_of(site) == landmark);
  std::vector<Tick> ticks;
  for (const Life& life : trace.lives) {
    if (is_there[life.place]) ticks.push_back(life.born);
  }
  return ticks;
}

// For a run that died too early to show its steps: they begin at the requests that the other's do.
Curve curve_by_steps_of(const Subject& other, const Subject& subject) {
  const Steps& steps = other.steps.front();
  const std::string landmark = landmark_of(other.pool->trace.places[steps.loop.marker]);
  const std::vector<Tick> others = requests_at(other.pool->trace, landmark);
  const std::vector<Tick> own = requests_at(subject.pool->trace, landmark);
  const Position position_of = [&](Tick tick) -> std::uint64_t {
    const auto passed = static_cast<std::size_t>(std::ranges::upper_bound(own, tick) - own.begin());
    return passed == 0 ? 0 : steps.number_at(others[std::min(passed, others.size()) - 1]);
  };
  return curve_of(subject, position_of, position_of(last_tick(subject)));
}

}  // namespace

std::vector<Steps> steps_of(const Subject& subject) {
  if (subject.pool == nullptr) return {};
  return find_steps(*subject.process, *subject.pool, last_tick(subject));
}

std::optional<Timelines> timelines_of(const Subject& a, const Subject& b) {
  for (const Subject* subject : {&a, &b}) {
    if (subject->pool == nullptr || subject->pool->trace.spans.empty()) return {};
  }
  const std::uint64_t width = std::max(last_tick(a), last_tick(b)) / kPositionsWithoutSteps + 1;
  const auto curve = [&](const Subject& subject, const Subject& other) {
    if (!subject.steps.empty()) return curve_by_steps(subject);
    if (!other.steps.empty()) return curve_by_steps_of(other, subject);
    return curve_of(
        subject, [&](Tick tick) { return tick / width; }, last_tick(subject) / width);
  };
  Timelines timelines{.curves = {curve(a, b), curve(b, a)}};
  if (a.steps.empty() && b.steps.empty()) timelines.requests_per_position = width;
  return timelines;
}

std::optional<Parting> parting_of(const Timelines& timelines, Bytes noise) {
  const auto& [a, b] = timelines.curves;
  auto in_a = a.stretches.begin();
  auto in_b = b.stretches.begin();
  while (in_a != a.stretches.end() && in_b != b.stretches.end()) {
    const bool exact = in_a->exact && in_b->exact;
    // A run's last step may have been cut short, before its peak.
    const bool unfinished = in_a->peak < in_b->peak ? &*in_a == &a.stretches.back() && !a.after
                                                    : &*in_b == &b.stretches.back() && !b.after;
    const std::uint64_t from = std::max(in_a->from, in_b->from);
    if (from <= std::min(in_a->to, in_b->to) && !unfinished &&
        distance(in_a->peak, in_b->peak) > (exact ? noise : 4 * noise)) {
      return Parting{from, exact, in_a->peak, in_b->peak};
    }
    ++(in_a->to < in_b->to ? in_a : in_b);
  }
  if (a.after && b.after && distance(*a.after, *b.after) > noise) {
    return Parting{std::nullopt, true, *a.after, *b.after};
  }
  return {};
}

}  // namespace oomtape
