#include "analyzer/analysis/trend.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace oomtape {
namespace {

using Lives = std::span<const Life* const>;

// Fewer may be warm-up. Rises that are exactly alike are more telling, and sizes that merely rise
// are less so.
constexpr std::size_t kFewestRises = 4;
constexpr std::size_t kFewestEqualRises = 3;
constexpr std::size_t kFewestRegrowths = 5;
// So many rises in the part of the tape that has every event give the rate by themselves.
constexpr std::size_t kRisesForRate = 8;
// A first rise this many times the usual one is the optimizer's state or the like.
constexpr Bytes kOutsized = 4;
// A cache that is filling up slows down. The last third must keep this much of the mean rate.
constexpr double kLeastRecentRate = 0.4;

// What one step added.
struct Rise {
  std::uint64_t step = 0;
  Bytes bytes = 0;
  std::uint64_t count = 0;
  Time time;
};

using Rises = std::span<const Rise>;

Bytes total_of(Rises rises) {
  return std::transform_reduce(rises.begin(), rises.end(), Bytes{0}, std::plus(),
                               [](const Rise& rise) { return rise.bytes; });
}

std::uint64_t count_of(Rises rises) {
  return std::transform_reduce(rises.begin(), rises.end(), std::uint64_t{0}, std::plus(),
                               [](const Rise& rise) { return rise.count; });
}

Rises without_warm_up(Rises rises) {
  if (rises.empty()) return rises;
  std::vector<Rise> by_size(rises.begin(), rises.end());
  const auto median = by_size.begin() + static_cast<std::ptrdiff_t>((by_size.size() - 1) / 2);
  std::ranges::nth_element(by_size, median, {}, &Rise::bytes);
  while (rises.front().bytes / kOutsized > median->bytes) rises = rises.subspan(1);
  return rises;
}

// The most steps without a rise that do not yet mean that it has stopped. The two longest pauses
// are left out, since they may be those around a cache's filling.
std::uint64_t longest_pause(Rises rises) {
  std::vector<std::uint64_t> pauses;
  for (std::size_t i = 1; i < rises.size(); ++i)
    pauses.push_back(rises[i].step - rises[i - 1].step);
  std::ranges::sort(pauses, std::ranges::greater{});
  return pauses.empty() ? 0 : 3 * pauses[std::min<std::size_t>(2, pauses.size() - 1)];
}

// The rises that lead up to `last_step` without a stop; none if they have slowed down.
Rises sustained(Rises rises, std::uint64_t last_step) {
  const std::uint64_t pause = longest_pause(rises);
  std::size_t first = rises.size();
  for (std::uint64_t next = last_step; first > 0 && next - rises[first - 1].step <= pause;) {
    next = rises[--first].step;
  }
  rises = rises.subspan(first);
  if (rises.empty()) return {};
  const std::uint64_t third = (last_step - rises.front().step + 2) / 3;
  const Rises recent(std::ranges::lower_bound(rises, last_step - third, {}, &Rise::step),
                     rises.end());
  const auto share = static_cast<double>(total_of(recent)) / static_cast<double>(total_of(rises));
  return 3 * share >= kLeastRecentRate ? rises : Rises{};
}

// The last rise is left out, since it may include what the next step frees.
Trend rate_of(const Steps& steps, Rises rises) {
  const std::uint64_t first_seen = steps.number_at(steps.loop.starts.front());
  const Rises seen(std::ranges::lower_bound(rises, first_seen, {}, &Rise::step), rises.end());
  if (steps.is_current && seen.size() >= kRisesForRate) rises = seen;
  const auto bytes = static_cast<double>(total_of(rises.first(rises.size() - 1)));
  const auto step_count = static_cast<double>(rises.back().step - rises.front().step);
  const std::chrono::duration<double> time =
      std::max(rises.back().time - rises.front().time, Duration(1));
  return {.bytes_per_step = bytes / step_count,
          .bytes_per_second = bytes / time.count(),
          .steps_per_rise = step_count / static_cast<double>(rises.size() - 1)};
}

bool are_enough(Rises rises) {
  const auto differ = [](const Rise& a, const Rise& b) {
    return a.bytes != b.bytes || a.step + 1 != b.step;
  };
  return rises.size() >= kFewestRises || (rises.size() >= kFewestEqualRises &&
                                          std::ranges::adjacent_find(rises, differ) == rises.end());
}

// A queue frees its oldest as it takes more, and a list that is emptied every epoch has been as
// large before.
bool gives_back(const TrendQuestion& question, Lives lives, Rises rises) {
  const Steps& steps = question.steps;
  const Tick now = judged_at(steps);
  const std::uint64_t recent = saturating_sub(steps.number_at(now), longest_pause(rises));
  std::vector<std::pair<Tick, std::int64_t>> changes;
  Rise freed_recently;
  for (const Life* life : lives) {
    if (life->freed > now || life->born < std::max(question.last_refusal, steps.first)) continue;
    const std::uint64_t last_step = steps.number_at(life->freed - 1);
    if (last_step < steps.number_at(life->born) + 2) continue;
    changes.emplace_back(life->born, static_cast<std::int64_t>(life->size));
    changes.emplace_back(life->freed, -static_cast<std::int64_t>(life->size));
    if (last_step < recent) continue;
    freed_recently.bytes += life->size;
    ++freed_recently.count;
  }
  const Rises latest(std::ranges::lower_bound(rises, recent, {}, &Rise::step), rises.end());
  // Sizes may vary, so the counts decide, unless what is freed is far smaller.
  if (3 * freed_recently.count > 2 * count_of(latest) &&
      8 * freed_recently.bytes > total_of(latest)) {
    return true;
  }
  std::ranges::sort(changes);
  const auto half = static_cast<std::int64_t>(total_of(rises) / 2);
  std::int64_t level = 0;
  return std::ranges::any_of(changes, [&](const auto& at) { return (level += at.second) > half; });
}

// More and more chunks. Those that are still live date every rise, whatever the ring has lost.
std::optional<Trend> piling_up(const TrendQuestion& question, Lives lives) {
  const Steps& steps = question.steps;
  const Tick now = judged_at(steps);
  std::vector<Rise> all;
  const Life* newest = nullptr;
  bool sizes_vary = false;
  for (const Life* life : lives) {
    if (!life->is_live_at(now) || life->born < steps.first) continue;
    const std::uint64_t step = steps.number_at(life->born);
    if (all.empty() || all.back().step != step) all.push_back({.step = step, .time = life->time});
    all.back().bytes += life->size;
    ++all.back().count;
    newest = life;
    sizes_vary |= life->size != lives.back()->size;
  }
  const Rises rises = without_warm_up(all);
  const Rises latest = sustained(rises, steps.number_at(now));
  if (!are_enough(latest) || gives_back(question, lives, latest)) return std::nullopt;
  Trend trend = rate_of(steps, latest);
  trend.accumulated = total_of(rises);
  trend.count = count_of(rises);
  trend.steps = steps.number_at(now) - rises.front().step;
  trend.latest = newest;
  trend.sizes_vary = sizes_vary;
  return trend;
}

// What is live just before each of these ticks.
std::vector<Bytes> levels_at(const std::vector<Tick>& ticks, Lives lives) {
  std::vector<Bytes> levels(ticks.size() + 1);
  auto first = ticks.begin();
  for (const Life* life : lives) {
    if (first != ticks.end() && *first <= life->born) {
      first = std::upper_bound(first, ticks.end(), life->born);
    }
    if (first == ticks.end()) break;
    if (life->freed <= *first) continue;
    levels[first - ticks.begin()] += life->size;
    levels[std::lower_bound(first, ticks.end(), life->freed) - ticks.begin()] -= life->size;
  }
  std::partial_sum(levels.begin(), levels.end(), levels.begin());
  levels.pop_back();
  return levels;
}

bool has_been_larger(Lives lives, Tick now, Bytes slack) {
  Bytes present = 0;
  Bytes past = 0;
  for (const Life* life : lives) {
    Bytes& largest = life->is_live_at(now) ? present : past;
    if (life->born < now) largest = std::max(largest, life->size);
  }
  return past > present + slack;
}

// The same few chunks, each replaced by a larger one. Only sizes over time show that.
std::optional<Trend> regrowing(const TrendQuestion& question, Lives lives) {
  const Steps& steps = question.steps;
  const Lives since_refusal(std::ranges::lower_bound(lives, question.last_refusal, {}, &Life::born),
                            lives.end());
  if (!steps.is_current || has_been_larger(since_refusal, judged_at(steps), question.size_slack)) {
    return std::nullopt;
  }
  std::vector<Tick> ticks;
  const Tick second_step = steps.first + static_cast<Tick>(steps.length);
  for (const Span& span : question.trace.spans) {
    if (span.to <= second_step || span.to >= steps.loop.starts.front()) continue;
    if (span.from <= second_step) ticks.push_back(second_step);
    ticks.push_back(span.to - 1);
  }
  const std::size_t checkpoints = ticks.size();
  ticks.insert(ticks.end(), steps.loop.starts.begin(), steps.loop.starts.end());
  const std::vector<Bytes> levels = levels_at(ticks, lives);

  std::vector<Rise> all;
  std::size_t onset = levels.size() - 1;
  Bytes floor = levels.back();
  for (; onset > 0 && levels[onset - 1] > 0; --onset) {
    const Bytes level = levels[onset - 1];
    if (level > floor + question.size_slack) {
      // One checkpoint may catch the old chunk and the new one together.
      if (onset > checkpoints || onset < 2 || levels[onset - 2] > floor || level > 2 * floor) break;
    } else if (level < floor) {
      const Tick tick = ticks[onset - 1];
      if (onset > checkpoints) {
        all.push_back(
            {steps.number_at(tick), floor - level, 0, life_at(question.trace, tick)->time});
      }
      floor = level;
    }
  }
  std::ranges::reverse(all);
  const std::uint64_t last_step = steps.number_at(ticks.back());
  const Rises rises = sustained(without_warm_up(all), last_step);
  const Bytes accumulated = levels.back() - floor;
  const auto was_as_high = [&](Bytes level) { return level > floor + accumulated / 2; };
  if (rises.size() < kFewestRegrowths || rises.front().step == rises.back().step ||
      accumulated < 4 * question.size_slack ||
      std::ranges::any_of(std::span(levels).first(onset), was_as_high)) {
    return std::nullopt;
  }
  Trend trend = rate_of(steps, rises);
  trend.accumulated = accumulated;
  trend.steps = last_step - steps.number_at(ticks[onset]);
  trend.latest = lives.back();
  return trend;
}

}  // namespace

void TrendSigns::add_live(std::uint64_t step) {
  ++live_;
  if (std::exchange(last_rise_, step) != step) ++rises_;
}

// Chunks of one size can regrow only in number.
bool TrendSigns::may_show_trend() const {
  return rises_ >= kFewestEqualRises || live_ > (sizes_vary_ ? 0 : kFewestRegrowths);
}

std::optional<Trend> trend_of(const TrendQuestion& question, Lives lives) {
  const auto piled = piling_up(question, lives);
  return piled || lives.size() < kFewestRegrowths ? piled : regrowing(question, lives);
}

}  // namespace oomtape
