#include "analyzer/analysis/steps.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <unordered_map>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/markers.h"

namespace oomtape {
namespace {

// The part of a span that leads up to `until`.
std::optional<Span> span_before(const Trace& trace, Tick until) {
  for (const Span& span : trace.spans) {
    if (span.from < until && until <= span.to) return Span{span.from, until};
  }
  return std::nullopt;
}

// A function's first call comes through other frames of the framework, and so from other places.
// Any of its ops will show it, since not every op makes a request in every call.
void add_first_call(const Trace& trace, Loop& loop, Span span) {
  if (loop.found_by != Loop::Evidence::kStepId) return;
  const Tick second = loop.starts.front();
  std::unordered_map<std::string_view, const Site*> ops;
  const auto step = std::span(life_at(trace, second), loop.starts[1] - second);
  for (const Life& life : step) {
    const Site& site = site_of(trace.places[life.place]);
    if (life.step == step.front().step && !site.op.empty()) ops.emplace(site.op, &site);
  }
  const auto earlier = std::span(life_at(trace, span.from), second - span.from);
  const auto call = std::find_if(earlier.rbegin(), earlier.rend(), [&](const Life& life) {
    const Site& site = site_of(trace.places[life.place]);
    const auto like = is_step_id(life.step) ? ops.find(site.op) : ops.end();
    return like != ops.end() && origin_of(site) == origin_of(*like->second);
  });
  if (call == earlier.rend()) return;
  loop.starts.insert(loop.starts.begin(),
                     std::ranges::find(earlier, call->step, &Life::step)->born);
  loop.ordinary.insert(loop.ordinary.begin(), false);
}

Steps place_in_run(const Trace& trace, Loop loop, Span span) {
  if (span.from == 0) add_first_call(trace, loop, span);
  const Tick seen = loop.starts.front();
  Steps steps{.first = seen,
              .length = static_cast<double>(loop.starts.back() - seen) /
                        static_cast<double>(loop.starts.size() - 1)};
  const Life& earliest = *std::ranges::find(trace.lives, loop.marker, &Life::place);
  if (earliest.born < span.from) steps.first = earliest.born;
  steps.loop = std::move(loop);
  return steps;
}

std::vector<Steps> own_steps(const Trace& trace, Tick until) {
  std::vector<Steps> found;
  if (const auto span = span_before(trace, until)) {
    for (Loop& loop : find_loops(trace, *span)) {
      found.push_back(place_in_run(trace, std::move(loop), *span));
    }
  }
  if (!found.empty() || trace.spans.empty() || trace.spans.front().to >= until) return found;
  // The ring may have kept little from before an early refusal, but it keeps the start of the run.
  if (auto loops = find_loops(trace, trace.spans.front()); !loops.empty()) {
    Steps& steps = found.emplace_back(place_in_run(trace, loops.front(), trace.spans.front()));
    steps.loop.end = until;
    steps.is_current = false;
  }
  return found;
}

// Its next tick at that time.
Tick tick_at(const Trace& trace, Time time) {
  const auto next = std::ranges::lower_bound(trace.lives, time, {}, &Life::time);
  return next != trace.lives.end() ? next->born : trace.spans.back().to;
}

std::optional<Steps> borrowed_steps(const Trace& trace, const Trace& lender, Tick until) {
  const auto span = span_before(trace, until);
  if (!span || lender.spans.empty()) return std::nullopt;
  const bool is_past = until < trace.spans.back().to;
  const Tick lender_until =
      is_past ? tick_at(lender, life_at(trace, until)->time) : lender.spans.back().to;
  const std::vector<Steps> found = own_steps(lender, lender_until);
  if (found.empty() || !found.front().is_current) return std::nullopt;
  const auto convert = [&](Tick tick) {
    return std::min(tick_at(trace, life_at(lender, tick)->time), until);
  };
  Steps steps = found.front();
  Loop& loop = steps.loop;
  std::ranges::transform(loop.starts, loop.starts.begin(), convert);
  if (loop.starts.front() < span->from || loop.starts.front() == loop.starts.back()) return {};
  steps.first = convert(steps.first);
  steps.length = static_cast<double>(loop.starts.back() - loop.starts.front()) /
                 static_cast<double>(loop.starts.size() - 1);
  loop.end = until;
  loop.marker = life_at(trace, loop.starts.front())->place;
  loop.regular.assign(trace.places.size(), true);
  return steps;
}

std::optional<Steps> paced_steps(const Process& process, const Pool& pool, Tick until) {
  std::optional<Time> now = process.last_seen;
  for (const Failure& failure : process.failures) {
    if (failure.pool.name == pool.identity.name && failure.state && failure.state->tick == until) {
      now = failure.time;
      break;
    }
  }
  const auto span = span_before(pool.trace, until);
  auto loop = span && now ? find_paced_loop(pool.trace, *span, *now) : std::nullopt;
  return loop ? std::optional(place_in_run(pool.trace, std::move(*loop), *span)) : std::nullopt;
}

std::vector<Steps> look_for_steps(const Process& process, const Pool& pool, Tick until) {
  std::vector<Steps> found = own_steps(pool.trace, until);
  if (!found.empty() || process.pools.empty()) return found;
  const Pool& busiest = *std::ranges::max_element(process.pools, {}, &Pool::allocations);
  auto steps = &busiest == &pool ? std::nullopt : borrowed_steps(pool.trace, busiest.trace, until);
  // A framework's steps always free something.
  if (!steps && !is_framework(pool.identity)) steps = paced_steps(process, pool, until);
  return steps ? std::vector{*steps} : found;
}

// Whether the request that is being made follows the loop's last step instead of being in it.
bool leaves_last_step(const Trace& trace, const Loop& loop, const std::string& origin) {
  const Tick last = loop.starts.back();
  const Tick previous = last - loop.starts[loop.starts.size() - 2];
  const bool finished = 10 * (loop.end - last) >= 9 * previous;
  for (PlaceId place = 0; place < trace.places.size() && finished; ++place) {
    if (loop.regular[place] && origin_of(site_of(trace.places[place])) == origin) return false;
  }
  return finished;
}

}  // namespace

std::uint64_t Steps::number_at(Tick tick) const {
  if (tick < first) return 0;
  const std::vector<Tick>& starts = loop.starts;
  const auto steps_in = [&](Tick ticks) { return static_cast<double>(ticks) / length; };
  const auto earlier = static_cast<std::uint64_t>(std::llround(steps_in(starts.front() - first)));
  if (tick < starts.front()) {
    return std::min(static_cast<std::uint64_t>(steps_in(tick - first)) + 1, earlier);
  }
  const std::uint64_t seen = std::ranges::upper_bound(starts, tick) - starts.begin();
  const double later = is_current ? 0 : steps_in(saturating_sub(tick, starts.back()));
  return earlier + seen + static_cast<std::uint64_t>(later);
}

std::vector<Steps> find_steps(const Process& process, const Pool& pool, Tick until) {
  return pool.steps.get(until, [&] { return look_for_steps(process, pool, until); });
}

std::optional<Standing> standing_at(const Trace& trace, const std::vector<Steps>& steps, Tick tick,
                                    const SiteRef& request) {
  if (steps.empty() || !steps.front().is_current) return std::nullopt;
  const Steps& main = steps.front();
  Standing standing{.start_up_ends = main.first, .step = main.number_at(saturating_sub(tick, 1))};
  if (tick <= main.first) return standing;
  if (tick <= main.loop.starts.front()) return std::nullopt;
  const Loop* latest = nullptr;
  for (const Steps& each : steps) {
    const auto next = std::ranges::lower_bound(each.loop.starts, tick);
    if (next == each.loop.starts.begin() || *std::prev(next) < standing.step_begins) continue;
    standing.step_begins = *std::prev(next);
    latest = &each.loop;
  }
  standing.in_step = latest == &main.loop;
  if (latest == nullptr || tick < latest->end) return standing;

  const std::string origin = origin_of(site_of(request));
  const bool continues_run = life_at(trace, tick - 1)->place == latest->marker;
  if (request && origin == origin_of(site_of(trace.places[latest->marker]))) {
    if (continues_run) return standing;
    standing.step_begins = tick;
    standing.step += standing.in_step ? 1 : 0;
  } else if (request ? leaves_last_step(trace, *latest, origin) : tick > latest->end) {
    standing.step_begins = latest->end;
    standing.in_step = false;
  }
  return standing;
}

std::vector<Bytes> levels_in(const Trace& trace, Span span) {
  std::vector<Bytes> levels(span.to - span.from + 1);
  for (const Life& life : trace.lives) {
    levels[std::clamp(life.born, span.from, span.to) - span.from] += life.size;
    levels[std::clamp(life.freed, span.from, span.to) - span.from] -= life.size;
  }
  std::partial_sum(levels.begin(), levels.end(), levels.begin());
  levels.pop_back();
  return levels;
}

const Life* life_at(const Trace& trace, Tick tick) {
  const auto next = std::ranges::upper_bound(trace.lives, tick, {}, &Life::born);
  return next == trace.lives.begin() ? nullptr : &*std::prev(next);
}

}  // namespace oomtape
