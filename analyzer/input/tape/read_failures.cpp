#include "analyzer/input/tape/read_failures.h"

#include "analyzer/input/tape/read_pools.h"
#include "analyzer/input/tape/read_samples.h"

namespace oomtape {
namespace {

// The shim keeps fewer. Each one costs a copy of every pool.
constexpr std::size_t kMostRefusals = 64;

using Refusals = std::map<std::uint64_t, tape::Refusal>;

Refusals kept_refusals(TapeContext& tape, const tape::Tally& tally) {
  Refusals refusals;
  for (const TapeChain* chain : tape.image.chains(layout::ChainKind::kRefusal)) {
    const tape::Refusal refusal = tape.image.records(*chain).refusal();
    if (refusal.attempts().empty() || refusal.id() == tally.last_dropped()) continue;
    if (tape.pools.contains(refusal.pool()) && refusals.size() < kMostRefusals) {
      refusals[refusal.id()] = refusal;
    } else {
      tape.image.flawed = true;
    }
  }
  return refusals;
}

// A kill can leave the newest tally empty, and the one before it is then still there.
tape::Tally newest_tally(TapeImage& image) {
  tape::Tally newest;
  for (const TapeChain* chain : image.chains(layout::ChainKind::kTally)) {
    if (const tape::Records records = image.records(*chain); records.has_tally()) {
      newest = records.tally();
    }
  }
  return newest;
}

// Each pool's last refusal, where it is newer than any that has its own record.
void add_from_events(TapeContext& tape, Refusals& refusals) {
  const std::uint64_t newest = refusals.empty() ? 0 : refusals.rbegin()->first;
  for (const auto& [id, pool] : tape.pools) {
    if (!pool.end || !pool.end->last_refused || pool.end->last_refused->id <= newest) continue;
    const ReplayState::Refused& event = *pool.end->last_refused;
    tape::Refusal& refusal = refusals[event.id] = {};
    refusal.set_pool(id);
    if (event.requested != 0) refusal.set_requested(event.requested);
    refusal.set_site(static_cast<std::uint32_t>(event.site));
    refusal.set_thread(static_cast<std::uint32_t>(event.thread));
    tape::Attempt& attempt = *refusal.add_attempts();
    attempt.set_time(event.time);
    for (std::uint32_t other = 1; other <= id; ++other) {
      attempt.add_sequences(other == id ? event.sequence : UINT64_MAX);
    }
  }
}

// Also finds what the pools did afterwards, as that needs the same replays.
void add_states(TapeContext& tape, const tape::Refusal& refusal, Failure& failure) {
  const auto& sequences = refusal.attempts().rbegin()->sequences();
  std::uint64_t later = 0;
  std::uint64_t last_allocation = 0;
  for (auto& [id, pool] : tape.pools) {
    // A pool that is not in the list was made later.
    const bool listed = id - 1 < static_cast<std::uint32_t>(sequences.size());
    const ReplayState* state =
        pool.history.at_sequence(listed ? sequences[static_cast<int>(id - 1)] : 0);
    if (state == nullptr || !pool.end) {
      tape.image.flawed = true;
      continue;
    }
    later += saturating_sub(pool.end->allocations, state->allocations);
    last_allocation = std::max(last_allocation, pool.end->last_allocation_time);
    if (!refusal.dispensable() && !refusal.has_served()) {
      pool.turning_points.push_back(state->sequence);
    }
    if (id == refusal.pool()) {
      failure.state = pool_state(tape, pool, *state, &failure);
      if (refusal.has_step() && pool.end->last_step) {
        failure.sequel.later_step =
            pool.end->allocations > state->allocations && pool.end->last_step != refusal.step();
      }
    } else if (state->sequence != 0) {
      failure.other_pools.push_back(pool_state(tape, pool, *state));
    }
  }
  failure.sequel.allocations = later;
  if (later != 0) failure.sequel.last_allocation = tape.time(last_allocation);
}

Failure failure_of(TapeContext& tape, const tape::Refusal& refusal) {
  const TapePool& pool = tape.pools.at(refusal.pool());
  Failure failure{.pool = pool.identity,
                  .call = refusal.call(),
                  .site = tape.sites.site(refusal.site()),
                  .step = OOMTAPE_FIELD(refusal, step),
                  .thread = refusal.thread(),
                  .time = tape.time(refusal.attempts().begin()->time()),
                  .last_time = tape.time(refusal.attempts().rbegin()->time()),
                  .dispensable = refusal.dispensable(),
                  .back_offs = {refusal.back_offs().begin(), refusal.back_offs().end()}};
  if (refusal.has_requested()) failure.requested = Figure{refusal.requested()};
  if (const auto outer = tape.pools.find(refusal.for_region_of()); outer != tape.pools.end()) {
    failure.for_region_of = outer->second.identity.name;
  }
  add_states(tape, refusal, failure);
  if (pool.facts.has_limit()) failure.figures.limit = Figure{pool.facts.limit()};
  if (refusal.has_limit()) {
    failure.figures.limit =
        Figure{refusal.limit().bytes(),
               refusal.limit().at_most() ? Precision::kAtMost : Precision::kRounded};
  }
  failure.rounded = OOMTAPE_FIELD(refusal, rounded);
  if (!refusal.device().empty()) failure.device = device_sample(tape, *refusal.device().rbegin());
  if (refusal.has_host()) failure.host = host_sample(tape, refusal.host());
  failure.sequel.served = OOMTAPE_FIELD(refusal, served);
  failure.sequel.still_waiting = refusal.waiting();
  if (refusal.has_resumed_time()) failure.sequel.thread_resumed = tape.time(refusal.resumed_time());
  return failure;
}

// Only a thread's latest refusal is told when the thread resumes, and that holds for earlier ones.
void share_resumptions(std::vector<Failure>& failures) {
  std::map<std::optional<int>, std::optional<Time>> resumed;
  for (auto failure = failures.rbegin(); failure != failures.rend(); ++failure) {
    std::optional<Time>& own = failure->sequel.thread_resumed;
    if (!own) own = resumed[failure->thread];
    resumed[failure->thread] = own;
  }
}

}  // namespace

TapeFailures read_failures(TapeContext& tape, bool cut) {
  tape::Tally tally = newest_tally(tape.image);
  Refusals refusals = kept_refusals(tape, tally);
  if (cut) add_from_events(tape, refusals);

  TapeFailures result;
  std::map<std::tuple<std::uint32_t, std::uint32_t, bool>, RefusalCount> counts;
  const auto count = [&](std::uint32_t pool, std::uint32_t site, bool harmless, std::uint64_t times,
                         Bytes request) {
    RefusalCount& total = counts[{pool, site, harmless}];
    total = {tape.sites.site(site), harmless, total.count + times,
             request != 0 ? std::max(total.largest_request.value_or(0), request)
                          : total.largest_request};
  };
  for (const tape::RefusalCount& entry : tally.counts()) {
    count(entry.pool(), entry.site(), entry.harmless(), entry.count(), entry.largest_request());
  }
  for (const auto& [id, refusal] : refusals) {
    result.kept.push_back(failure_of(tape, refusal));
    count(refusal.pool(), refusal.site(),
          refusal.dispensable() || refusal.has_served() || refusal.for_region_of() != 0, 1,
          refusal.requested());
  }
  share_resumptions(result.kept);
  for (auto& [key, total] : counts) result.counts[std::get<0>(key)].push_back(std::move(total));
  return result;
}

}  // namespace oomtape
