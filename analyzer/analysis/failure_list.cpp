#include "analyzer/analysis/failure_list.h"

#include <map>
#include <string>
#include <tuple>

#include "analyzer/analysis/bins.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

// A tape shares one Site among all that was requested there. A log makes one for each refusal.
using Place = std::tuple<const Process*, std::string, const Site*, std::string>;

Place place_of(const Process& process, const Failure& failure) {
  if (!failure.line || failure.thread) return {&process, failure.pool.name, failure.site.get(), ""};
  const Site& site = site_of(failure.site);
  return {&process, failure.pool.name, nullptr, failure.call + site.op + tensor_text(site)};
}

// What the tape kept of one site's refusals.
struct Kept {
  std::uint64_t count = 0;
  bool for_region = false;
  std::optional<std::size_t> group;  // the first that was not fatal
};

using KeptByPlace = std::map<std::pair<Place, bool>, Kept>;

Kept& keep(KeptByPlace& kept, const Process& process, const Failure& failure) {
  // As the tape sorts its counts.
  const bool harmless = failure.dispensable || failure.sequel.served || failure.for_region_of;
  Kept& entry = kept[{place_of(process, failure), harmless}];
  entry.count += failure.count;
  return entry;
}

void add_uncounted(std::vector<FailureGroup>& groups, KeptByPlace& kept, const Process& process,
                   const Pool& pool) {
  for (const RefusalCount& counted : pool.refusal_counts) {
    const Kept& entry =
        kept[{{&process, pool.identity.name, counted.site.get(), ""}, counted.harmless}];
    const std::uint64_t rest = saturating_sub(counted.count, entry.count);
    // The driver's part in a pool's refusals is counted with that pool.
    if (rest == 0 || (entry.for_region && !counted.harmless)) continue;
    if (entry.group && groups[*entry.group].largest_request == counted.largest_request) {
      groups[*entry.group].count += rest;
      continue;
    }
    // The latest refusals are always kept, so the job came through these.
    groups.push_back({.process = &process,
                      .pool = pool.identity,
                      .site = counted.site,
                      .outcome = counted.harmless ? Outcome::kTolerated : Outcome::kSurvived,
                      .count = rest,
                      .largest_request = counted.largest_request});
  }
}

}  // namespace

Diagnosis diagnose(const Refusal& refusal) {
  const Budget budget = budget_of(refusal);
  const Failure& failure = *refusal.failure;
  if (!failure.state || refusal.outcome == Outcome::kTolerated) {
    return {refusal, budget, cause_of(refusal, budget)};
  }
  auto growth = growth_at(*refusal.process, failure, *failure.state);
  const Cause cause = cause_of(refusal, budget, growth ? growth->accumulated : 0);
  for (const PoolState& other : failure.other_pools) {
    if (!growth && share_memory(other.pool, failure.pool)) {
      growth = growth_at(*refusal.process, failure, other);
    }
  }
  return {refusal, budget, cause, std::move(growth)};
}

std::optional<Bytes> decisive_padding(const Diagnosis& diagnosis) {
  const auto& state = diagnosis.refusal.failure->state;
  if (diagnosis.cause != Cause::kCapacity || !state || state->pool.allocator != Allocator::kBfc) {
    return std::nullopt;
  }
  Bytes padding = 0;
  for (const Bin& bin : bins_of(*state)) {
    padding += saturating_sub(bin.bytes_in_use, bin.bytes_requested.value_or(bin.bytes_in_use));
  }
  // A few percent of padding would only move the failure to the next request.
  const Budget& budget = diagnosis.budget;
  const bool decisive = padding >= budget.shortfall().most && padding > budget.in_use.least / 10;
  return decisive ? std::optional(padding) : std::nullopt;
}

bool has_piece_of_other_class(const Diagnosis& diagnosis) {
  const auto& state = diagnosis.refusal.failure->state;
  const Budget& budget = diagnosis.budget;
  return state && state->pool.allocator == Allocator::kTorch && state->omitted_count == 0 &&
         !surely_fits(budget.request, budget.largest_free) &&
         surely_fits(budget.request, Range::of(figures_of(*state).largest_free));
}

std::vector<FailureGroup> fold_failures(const Run& run, const std::vector<Refusal>& refusals) {
  std::vector<FailureGroup> groups;
  std::map<std::tuple<Place, std::optional<Bytes>, Outcome, Cause>, std::size_t> indexes;
  KeptByPlace kept;
  for (const Refusal& refusal : refusals) {
    const Process& process = *refusal.process;
    const Failure& failure = *refusal.failure;
    Diagnosis diagnosis = diagnose(refusal);
    std::optional<Bytes> size;
    if (failure.requested) size = failure.requested->bytes;
    const auto [entry, is_new] = indexes.try_emplace(
        {place_of(process, failure), size, refusal.outcome, diagnosis.cause}, groups.size());
    if (is_new) {
      groups.push_back({&process, failure.pool, failure.site, refusal.outcome, 0,
                        std::move(diagnosis), 0, size});
    }
    groups[entry->second].count += failure.count;
    groups[entry->second].latest_number = refusal.number;

    Kept& its_kind = keep(kept, process, failure);
    its_kind.for_region |= refusal.for_region;
    if (!its_kind.group && refusal.outcome != Outcome::kFatal) its_kind.group = entry->second;
    for (const Failure* driver : refusal.absorbed) keep(kept, process, *driver).for_region = true;
  }
  for (const Process& process : run.processes) {
    for (const Pool& pool : process.pools) add_uncounted(groups, kept, process, pool);
  }
  return groups;
}

}  // namespace oomtape
