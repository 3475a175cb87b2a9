#include "analyzer/analysis/picture/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/refusal_text.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

constexpr std::size_t kStripPoints = 1'000;
constexpr std::size_t kMostSteps = 1'000;
constexpr std::size_t kMostRefusals = 100;

// Each run of neighbours gives way to its highest.
Line thinned(Line line) {
  const std::span points(line.points);
  const std::size_t run = points.size() / kStripPoints + 1;
  Line thin{line.name};
  for (std::size_t i = 0; i < points.size(); i += run) {
    const auto neighbours = points.subspan(i, std::min(run, points.size() - i));
    thin.points.push_back(
        *std::ranges::max_element(neighbours, {}, &std::pair<Time, Bytes>::second));
  }
  return thin;
}

void add_pinned(Timeline& timeline, const Focus& focus, const Process& process,
                const EventSource& events) {
  Strip strip{"Pinned"};
  for (const Pool& pool : process.pools) {
    if (pool.identity.memory != Memory::kPinned || pool.peak_in_use.value_or(0) == 0) continue;
    Line line{pool_text(pool.identity)};
    play_levels(pool, events, kStripPoints, [&](const Level& level) {
      line.points.emplace_back(level.time, level.in_use.value_or(0));
    });
    strip.lines.push_back(std::move(line));
    if (pool.limit) strip.limit = {pool_text(pool.identity) + "'s limit", *pool.limit};
  }
  const bool shown_above = strip.lines.size() == 1 && focus.pool.memory == Memory::kPinned;
  if (!strip.lines.empty() && !shown_above) timeline.strips.push_back(std::move(strip));
}

void add_host(Timeline& timeline, const Process& process) {
  Line own{"this process"};
  Line all;
  Strip strip{"Host"};
  for (const HostSample& sample : process.host_samples) {
    if (sample.resident) own.points.emplace_back(sample.time, *sample.resident);
    if (const auto room = room_of(sample)) {
      all.name = room->cgroup ? "its cgroup" : "the machine";
      all.points.emplace_back(sample.time, saturating_sub(room->limit, room->left));
      strip.limit = {room->cgroup ? "the cgroup's limit" : "the machine's memory", room->limit};
    }
  }
  for (const Line* line : {&own, &all}) {
    if (!line->points.empty()) strip.lines.push_back(thinned(*line));
  }
  if (!strip.lines.empty()) timeline.strips.push_back(std::move(strip));
}

std::vector<Limit> limits_of(const Report& report, const Focus& focus, const Pool& pool) {
  std::vector<Limit> limits;
  if (pool.limit) limits.push_back({"limit", *pool.limit});
  std::optional<Bytes> reach = last_capacity_of(*focus.process, pool);
  if (focus.failure != nullptr) {
    const bool same = focus.failure->pool.name == pool.identity.name;
    reach = same ? report.verdict.failure->budget.limit.stated : std::nullopt;
  }
  if (reach && (!pool.limit || *reach < *pool.limit)) limits.push_back({"within reach", *reach});
  return limits;
}

void add_steps(std::vector<Mark>& marks, const Focus& focus) {
  const Pool* pool = find_pool(*focus.process, focus.pool);
  if (pool == nullptr) return;
  const auto failed_at = focus.failure && focus.state ? focus.state->tick : std::nullopt;
  const std::vector<Steps> found =
      find_steps(*focus.process, *pool, failed_at.value_or(pool->allocations.value_or(0)));
  if (found.empty()) return;
  const Steps& steps = found.front();
  const std::span starts(steps.loop.starts);
  for (const Tick tick : starts.last(std::min(starts.size(), kMostSteps))) {
    if (const Life* life = life_at(pool->trace, tick)) {
      marks.push_back({Mark::Kind::kStep, life->time,
                       (steps.exact() ? "" : "~") + number_text(steps.number_at(tick))});
    }
  }
}

void add_refusals(std::vector<Mark>& marks, const Verdict& verdict, const Focus& focus) {
  std::vector<const Refusal*> refusals;
  for (const Refusal& refusal : verdict.refusals) {
    if (refusal.process == focus.process && refusal.failure->time) refusals.push_back(&refusal);
  }
  std::ranges::stable_sort(refusals, std::ranges::greater{}, [&](const Refusal* refusal) {
    return std::pair(refusal->failure == focus.failure, refusal->outcome);
  });
  refusals.resize(std::min(refusals.size(), kMostRefusals));
  for (const Refusal* refusal : refusals) {
    const bool harmless =
        refusal->outcome == Outcome::kTolerated && refusal->failure != focus.failure;
    marks.push_back(
        {harmless ? Mark::Kind::kTolerated : Mark::Kind::kFailure, *refusal->failure->time,
         fmt::format("#{} {} refused by {}, {}", refusal->number, request_text(*refusal->failure),
                     pool_text(refusal->failure->pool), name_of(refusal->outcome))});
  }
}

std::vector<Mark> marks_of(const Verdict& verdict, const Focus& focus) {
  std::vector<Mark> marks;
  add_steps(marks, focus);
  add_refusals(marks, verdict, focus);
  if (focus.failure == nullptr && focus.state->time) {
    marks.push_back(
        {Mark::Kind::kPeak, *focus.state->time, "peak " + size_text(focus.state->in_use())});
  }
  if (const auto& death = verdict.death; death && death->process != nullptr) {
    const std::string whose =
        death->process == focus.process ? "" : " in " + process_text(*death->process);
    if (const auto end = end_of(*death->process)) {
      marks.push_back({Mark::Kind::kCrash, *end, death->what + whose});
    }
  }
  return marks;
}

}  // namespace

Line coarse_line(const Pool& pool) {
  Line line{pool_text(pool.identity)};
  for (const Interval& it : pool.timeline) line.points.emplace_back(it.start, it.most_in_use);
  if (pool.end && pool.end->time && !line.points.empty()) {
    line.points.emplace_back(*pool.end->time, pool.end->in_use());
  }
  return line;
}

std::optional<Timeline> timeline_of(const Report& report, const Focus& focus,
                                    const Process& process, const EventSource& events) {
  const Pool* pool = find_pool(process, focus.pool);
  if (pool == nullptr || pool->timeline.empty()) return std::nullopt;
  Timeline timeline{.start = process.started.value_or(pool->timeline.front().start),
                    .bands = bands_of(focus, *pool, events),
                    .limits = limits_of(report, focus, *pool),
                    .marks = marks_of(report.verdict, focus)};
  if (timeline.bands.levels.empty()) return std::nullopt;
  timeline.end =
      std::max(end_of(process).value_or(Time()), timeline.bands.levels.back().level.time);
  for (const Mark& mark : timeline.marks) timeline.end = std::max(timeline.end, mark.time);
  add_pinned(timeline, focus, process, events);
  add_host(timeline, process);
  return timeline;
}

}  // namespace oomtape
