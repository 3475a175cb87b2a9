#include "analyzer/analysis/phases.h"

#include <algorithm>
#include <string>
#include <unordered_set>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"

namespace oomtape {
namespace {

// Unknown where the tape has not kept that allocation.
std::optional<Time> time_at(const Trace& trace, Tick tick) {
  const Life* life = life_at(trace, tick);
  return life != nullptr && life->born == tick ? std::optional(life->time) : std::nullopt;
}

// The last step of the run's first half to take something for good.
std::uint64_t end_of_warm_up(const Trace& trace, const Steps& steps, const Growth* growth) {
  std::unordered_set<std::string> growing;
  for (std::size_t i = 0; growth != nullptr && i < growth->sources.size(); ++i) {
    growing.insert(origin_of(site_of(growth->sources[i].site)));
  }
  const std::uint64_t half = steps.count() / 2;
  std::vector<bool> grows(trace.places.size());
  for (auto life = trace.lives.rbegin(); life != trace.lives.rend(); ++life) {
    if (!life->is_live_at(steps.loop.starts.back()) || grows[life->place]) continue;
    const std::uint64_t step = steps.number_at(life->born);
    if (step > half) continue;
    if (!growing.contains(origin_of(site_of(trace.places[life->place])))) return step;
    grows[life->place] = true;
  }
  return 0;
}

// Its start is known only where the tape has every event.
std::optional<Time> start_of_step(const Trace& trace, const Steps& steps, std::uint64_t number) {
  if (number == 1) return time_at(trace, steps.first);
  const std::vector<Tick>& starts = steps.loop.starts;
  const std::uint64_t index = number - steps.number_at(starts.front());
  return index < starts.size() ? time_at(trace, starts[index]) : std::nullopt;
}

}  // namespace

const char* name_of(Phase::Kind kind) {
  static constexpr const char* kNames[] = {"start_up", "warm_up", "steady", "evaluation", "other"};
  return kNames[static_cast<int>(kind)];
}

Course course_of(const Pool& pool, const std::vector<Steps>& steps,
                 const std::optional<Standing>& standing, const SiteRef& request,
                 const Growth* growth) {
  using Kind = Phase::Kind;
  const Trace& trace = pool.trace;
  const Steps& main = steps.front();
  const std::vector<Tick>& starts = main.loop.starts;
  Course course{
      .pool = &pool,
      .steps = std::max(main.count(), standing ? standing->step : 0),
      .exact = main.exact(),
      .found_by = main.loop.found_by,
      .step_time = (life_at(trace, starts.back())->time - life_at(trace, starts.front())->time) /
                   static_cast<Duration::rep>(starts.size() - 1)};
  if (main.first > 0) course.phases.push_back({Kind::kStartUp, 0, time_at(trace, 0)});
  const std::uint64_t warm_up = end_of_warm_up(trace, main, growth);
  if (warm_up > 0) course.phases.push_back({Kind::kWarmUp, warm_up, start_of_step(trace, main, 1)});
  course.phases.push_back(
      {Kind::kSteady, course.steps - warm_up, start_of_step(trace, main, warm_up + 1)});

  bool ends_in_loop = false;
  for (const Steps& other : std::span(steps).subspan(1)) {
    if (other.first < main.first) continue;
    course.phases.push_back({other.loop.evaluates ? Kind::kEvaluation : Kind::kOther, other.count(),
                             time_at(trace, other.first)});
    ends_in_loop |=
        standing && standing->step_begins >= other.first && standing->step_begins <= other.loop.end;
  }
  if (standing && !standing->in_step && !ends_in_loop) {
    const bool evaluates = prediction_frame(site_of(request).stack) != nullptr;
    course.phases.push_back(
        {evaluates ? Kind::kEvaluation : Kind::kOther, 0, time_at(trace, standing->step_begins)});
  }
  return course;
}

}  // namespace oomtape
