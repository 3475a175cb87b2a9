#include "analyzer/analysis/vitals.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/growth_text.h"
#include "analyzer/analysis/headroom.h"
#include "analyzer/analysis/refusal_text.h"
#include "analyzer/analysis/regions.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

constexpr std::size_t kHolders = 5;

Run run_of(Process process) {
  Run run;
  run.processes.push_back(std::move(process));
  return run;
}

PoolVitals pool_vitals(const Process& process, const Pool& pool) {
  const PoolState& now = *pool.end;
  PoolVitals vitals{.pool = pool.identity,
                    .in_use = now.in_use(),
                    .reserved = now.reserved(),
                    .peak = pool.peak_in_use.value_or(0),
                    .live_count = now.chunks.size(),
                    .limit = pool.limit,
                    .holders = holders_of(now, states_at_end(process))};
  if (const auto capacity = last_capacity_of(process, pool)) {
    vitals.limit = std::min(*capacity, pool.limit.value_or(kUnbounded));
  }
  if (is_framework(pool.identity) && !now.regions.empty()) {
    const auto largest = figures_of(now).largest_free;
    vitals.largest_free = largest ? largest->bytes : 0;
  }
  vitals.holders.resize(std::min(vitals.holders.size(), kHolders));
  return vitals;
}

std::optional<LatestRefusal> refusal_in(const Run& run) {
  const std::vector<Refusal> refusals = judge_outcomes(run, /*killed_for_memory=*/false);
  const Refusal* refusal = decisive_refusal(refusals);
  if (refusal == nullptr) return std::nullopt;
  const Failure& failure = *refusal->failure;
  return LatestRefusal{
      failure.pool.name, Range::of(failure.requested).stated, failure.time, refusal->outcome,
      fmt::format("{} refused {}", pool_text(failure.pool), request_text(failure))};
}

}  // namespace

Vitals vitals_of(Process whole) {
  Run run = run_of(std::move(whole));
  Process& process = run.processes.front();
  Vitals vitals{.refusal = refusal_in(run)};
  const Pool* working = working_pool(process);
  for (const Pool& pool : process.pools) {
    if (!pool.end || pool.identity.allocator == Allocator::kImported) continue;
    vitals.pools.insert(&pool == working ? vitals.pools.begin() : vitals.pools.end(),
                        pool_vitals(process, pool));
    if (const auto& timeline = pool.timeline; !timeline.empty()) {
      vitals.trough_rise +=
          saturating_sub(timeline.back().least_in_use, timeline[timeline.size() / 2].least_in_use);
    }
  }
  if (!process.host_samples.empty()) vitals.host = room_of(process.host_samples.back());
  process.pools = std::vector<Pool>();
  process.devices = std::vector<Device>();
  process.failures = std::vector<Failure>();
  process.host_samples = std::vector<HostSample>();
  vitals.process = std::move(process);
  return vitals;
}

std::optional<Rise> rise_in(Process process) {
  const Run run = run_of(std::move(process));
  const std::optional<Growth> growth = growth_in(run);
  if (!growth || !growth->matters()) return std::nullopt;
  return Rise{growth->pool->identity.name,
              site_name(site_of(growth->sources.front().site)),
              warning_text(*growth, /*name_process=*/true),
              growth->accumulated,
              growth->bytes_per_step,
              growth->bytes_per_second,
              growth->forecast};
}

std::vector<std::size_t> by_concern(const std::vector<Vitals>& processes) {
  const auto ease = [&](std::size_t index) {
    const Vitals& it = processes[index];
    const bool stuck = it.refusal && it.refusal->outcome == Outcome::kFatal;
    const double seconds = it.growth && it.growth->forecast ? it.growth->forecast->seconds
                                                            : std::numeric_limits<double>::max();
    const auto headroom = it.pools.empty() ? std::nullopt : it.pools.front().headroom();
    return std::tuple(!stuck, !it.may_be_running(), !it.refusal, !it.growth, seconds,
                      headroom.value_or(kUnbounded));
  };
  std::vector<std::size_t> order(processes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, ease);
  return order;
}

}  // namespace oomtape
