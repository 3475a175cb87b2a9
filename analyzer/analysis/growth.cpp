#include "analyzer/analysis/growth.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/headroom.h"
#include "analyzer/analysis/markers.h"
#include "analyzer/analysis/regions.h"
#include "analyzer/model/parallel.h"

namespace oomtape {
namespace {

constexpr std::uint64_t kLongestJob = 10'000'000;  // steps
// PyTorch does not split a block to leave less than this, and reports the block's size.
constexpr Bytes kTorchSlack = kMiB;

using States = std::vector<const PoolState*>;

// The chunks of the places that share one origin.
struct Family {
  std::vector<const Life*> lives;  // none where it cannot have a trend
  std::optional<Bytes> held;       // at the failure
  bool is_explained = false;
};

// A framework's regions rise with what is in them, and that is its own pool's story.
std::unordered_set<Tick> regions_in(const Pool& pool, const States& states) {
  std::unordered_set<Tick> regions;
  if (is_framework(pool.identity)) return regions;
  for (const FrameworkShare& share : split_by_owner(states, pool.identity).frameworks) {
    for (const Chunk* chunk : share.chunks) regions.insert(chunk->tick.value_or(kNever));
  }
  return regions;
}

// For each place, the number of its origin.
std::vector<std::size_t> number_origins(const Trace& trace) {
  std::vector<std::string> origins(trace.places.size());
  for_each_index(origins.size(), [&](std::size_t place) {
    origins[place] = origin_of(site_of(trace.places[place]));
  });
  std::unordered_map<std::string_view, std::size_t> by_origin;
  std::vector<std::size_t> by_place;
  by_place.reserve(origins.size());
  for (const std::string& origin : origins) {
    by_place.push_back(by_origin.try_emplace(origin, by_origin.size()).first->second);
  }
  return by_place;
}

std::vector<Family> families_of(const Pool& pool, const std::vector<Steps>& loops,
                                const States& states, const PoolState* failing) {
  const Trace& trace = pool.trace;
  const std::vector<std::size_t> by_place = number_origins(trace);
  std::vector<Family> families(std::ranges::max(by_place) + 1);
  Flags is_suspect(families.size());
  for (const Steps& steps : loops) {
    std::vector<TrendSigns> signs(families.size());
    for (const Life& life : trace.lives) signs[by_place[life.place]].add(life, steps);
    for (std::size_t i = 0; i < signs.size(); ++i)
      is_suspect[i] |= signs[i].may_show_trend() ? 1 : 0;
  }
  const std::unordered_set<Tick> regions = regions_in(pool, states);
  for (const Life& life : trace.lives) {
    const std::size_t family = by_place[life.place];
    if (is_suspect[family] != 0 && !regions.contains(life.born)) {
      families[family].lives.push_back(&life);
    }
  }
  if (failing == nullptr) return families;
  for (Family& family : families) family.held = 0;
  for (const Chunk& chunk : failing->chunks) {
    const Life* life = chunk.tick ? life_at(trace, *chunk.tick) : nullptr;
    if (life != nullptr) *families[by_place[life->place]].held += chunk.size;
  }
  return families;
}

Tick last_refusal_before(const Process& process, const Pool& pool, const Steps& steps) {
  Tick last = 0;
  for (const Failure& failure : process.failures) {
    if (failure.pool.name != pool.identity.name || !failure.state) continue;
    const Tick tick = failure.state->tick.value_or(kNever);
    if (!failure.dispensable && !failure.sequel.served && tick < steps.loop.starts.back())
      last = tick;
  }
  return last;
}

// A place's site has the shape of its latest tensor, which need not be that of the others.
SiteRef site_for(const Trace& trace, const Trend& trend) {
  const SiteRef& site = trace.places[trend.latest->place];
  if (!site || !site->shape || !trend.sizes_vary) return site;
  return std::make_shared<Site>(Site{.stack = site->stack, .op = site->op, .dtype = site->dtype});
}

Growth growth_over(const Process& process, const Pool& pool, const Steps& steps,
                   std::vector<Family>& families) {
  const TrendQuestion question{pool.trace, steps, last_refusal_before(process, pool, steps),
                               pool.identity.allocator == Allocator::kTorch ? kTorchSlack : 0};
  Growth growth{.process = &process, .pool = &pool, .in_evaluation = steps.loop.evaluates};
  std::vector<std::optional<Trend>> trends(families.size());
  for_each_index(families.size(), [&](std::size_t index) {
    if (!families[index].is_explained) trends[index] = trend_of(question, families[index].lives);
  });
  for (std::size_t index = 0; index < families.size(); ++index) {
    Family& family = families[index];
    std::optional<Trend>& trend = trends[index];
    if (!trend || family.held.value_or(trend->accumulated) < trend->accumulated / 2) continue;
    family.is_explained = true;
    trend->accumulated = std::min(trend->accumulated, family.held.value_or(kUnbounded));
    growth.sources.push_back({site_for(pool.trace, *trend), *trend});
    growth.accumulated += trend->accumulated;
    growth.steps = std::max(growth.steps, trend->steps);
    growth.bytes_per_step += trend->bytes_per_step;
    growth.bytes_per_second += trend->bytes_per_second;
  }
  std::ranges::stable_sort(growth.sources, std::ranges::greater{},
                           [](const GrowthSource& source) { return source.trend.accumulated; });
  return growth;
}

std::optional<Growth> find_growth(const Process& process, const Pool& pool, Tick until,
                                  const States& states, const PoolState* failing) {
  const std::vector<Steps> loops = find_steps(process, pool, until);
  if (loops.empty()) return std::nullopt;
  std::vector<Family> families = families_of(pool, loops, states, failing);
  std::optional<Growth> largest;
  for (const Steps& steps : loops) {
    Growth growth = growth_over(process, pool, steps, families);
    if (growth.accumulated > (largest ? largest->accumulated : 0)) largest = std::move(growth);
  }
  return largest;
}

std::optional<Forecast> forecast_of(const Growth& growth) {
  const auto capacity = last_capacity_of(*growth.process, *growth.pool);
  const auto limit =
      capacity ? std::min(*capacity, growth.pool->limit.value_or(kUnbounded)) : growth.pool->limit;
  if (!limit || !growth.pool->peak_in_use || growth.bytes_per_second <= 0) return std::nullopt;
  const auto room = static_cast<double>(saturating_sub(*limit, *growth.pool->peak_in_use));
  return Forecast{*limit, static_cast<std::uint64_t>(std::min(room / growth.bytes_per_step, 1e18)),
                  room / growth.bytes_per_second};
}

}  // namespace

bool Growth::matters() const {
  return forecast ? forecast->steps < kLongestJob : accumulated >= kMiB;
}

std::optional<Growth> growth_at(const Process& process, const Failure& failure,
                                const PoolState& state) {
  const Pool* pool = find_pool(process, state.pool);
  if (pool == nullptr || !state.tick) return std::nullopt;
  return find_growth(process, *pool, *state.tick, states_at(failure), &state);
}

std::optional<Growth> growth_in(const Run& run) {
  const auto urgency = [](const Growth& growth) {
    const bool soon = growth.forecast && growth.matters();
    return std::pair(soon,
                     soon ? -growth.forecast->seconds : static_cast<double>(growth.accumulated));
  };
  std::optional<Growth> worst;
  for (const Process& process : run.processes) {
    for (const Pool& pool : process.pools) {
      if (!pool.allocations || pool.identity.allocator == Allocator::kImported) continue;
      auto growth = find_growth(process, pool, *pool.allocations, states_at_end(process), nullptr);
      if (!growth) continue;
      growth->forecast = forecast_of(*growth);
      if (!worst || urgency(*growth) > urgency(*worst)) worst = std::move(growth);
    }
  }
  return worst;
}

}  // namespace oomtape
