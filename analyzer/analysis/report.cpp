#include "analyzer/analysis/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <set>
#include <utility>

#include "analyzer/analysis/explanation.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/grouping.h"
#include "analyzer/analysis/growth_text.h"
#include "analyzer/analysis/not_found.h"
#include "analyzer/analysis/regions.h"
#include "analyzer/analysis/replay/replay_advice.h"
#include "analyzer/analysis/wedges.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

constexpr std::size_t kIdsInError = 10;

const Growth* growth_of(const Report& report) { return report.growth ? &*report.growth : nullptr; }

const DeviceAccount* account_of(const Report& report) {
  return report.device ? &*report.device : nullptr;
}

// The end of the span that has the peak.
Tick end_after_peak(const Pool& pool) {
  const Tick tick = pool.peak->tick.value_or(0);
  const auto span = std::ranges::find_if(
      pool.trace.spans, [&](const Span& it) { return it.from < tick && tick <= it.to; });
  return span != pool.trace.spans.end() ? span->to : pool.allocations.value_or(0);
}

// For a run without a failure. The peak's steps are seldom the end's, so both are looked for at
// once.
void add_peak_and_growth(Report& report, std::optional<Grouping> by) {
  const Run& run = *report.verdict.run;
  const auto largest =
      report.verdict.cause != Cause::kHostMemory ? largest_pool(run) : std::nullopt;
  if (!largest) {
    report.growth = growth_in(run);
    return;
  }
  const Process& process = *largest->process;
  const Pool& pool = *largest->pool;
  const Tick end = pool.allocations.value_or(0);
  const auto peak_holders = [&] {
    const std::vector<Steps> steps = find_steps(process, pool, end_after_peak(pool));
    const auto standing = standing_at(pool.trace, steps, pool.peak->tick.value_or(0), nullptr);
    return holders_of(*pool.peak, states_at_peak(pool), {by, standing});
  };
  auto holders = end_after_peak(pool) == end ? std::async(std::launch::deferred, peak_holders)
                                             : std::async(peak_holders);
  report.growth = growth_in(run);
  if (const std::vector<Steps> steps = find_steps(process, pool, end); !steps.empty()) {
    report.course = course_of(pool, steps, {}, nullptr, growth_of(report));
  }
  report.holders = holders.get();
  const bool named = process.rank && run.processes.size() > 1;
  report.holders_of =
      pool_text(pool.identity) + (named ? " in " + process_text(process) : "") + " at its peak";
  report.device = account_at_end(process, pool.identity);
}

// Adds the steps that led to the failure, in one of its pools.
std::optional<Standing> add_course(Report& report, const PoolState& state) {
  const Refusal& refusal = report.verdict.failure->refusal;
  const Failure& failure = *refusal.failure;
  const Pool* pool = find_pool(*refusal.process, state.pool);
  if (pool == nullptr || !state.tick) return std::nullopt;
  const std::vector<Steps> steps = find_steps(*refusal.process, *pool, *state.tick);
  if (steps.empty()) return std::nullopt;
  const auto standing = standing_at(pool->trace, steps, *state.tick, failure.site);
  report.course = course_of(*pool, steps, standing, failure.site, growth_of(report));
  if (state.pool.name == failure.pool.name && report.verdict.cause != Cause::kGrowth &&
      steps[0].is_current) {
    report.spike = spike_at(pool->trace, steps[0], failure);
  }
  if (report.spike)
    report.details.insert(report.details.begin(), spike_text(*report.spike, failure));
  return standing;
}

void add_wedges(Report& report, const PoolState& state, const HolderView& view) {
  const Diagnosis& diagnosis = *report.verdict.failure;
  if (diagnosis.cause != Cause::kFragmentation || has_piece_of_other_class(diagnosis)) return;
  if (const auto wedges = find_wedges(state, diagnosis.budget.request.most)) {
    report.wedges = {group_chunks(wedges->chunks, view), wedges->piece};
  }
}

void add_pool_holders(Report& report, const Failure& failure, std::optional<Grouping> by) {
  if (const PoolState* state = filled_state(failure);
      state && state->pool.name == failure.for_region_of) {
    report.holders = holders_of(*state, {}, {by, add_course(report, *state)});
    report.holders_of = pool_text(state->pool) + " at the failure";
    return;
  }
  const HolderView view{by, failure.state ? add_course(report, *failure.state) : std::nullopt};
  if (failure.state) add_wedges(report, *failure.state, view);
  report.holders = holders_at(failure, view);
  const bool whole = total_of(report.holders) == Range::of(failure.figures.in_use).stated;
  report.holders_of =
      pool_text(failure.pool) + " at the failure" + (whole ? "" : ", as far as they are listed");
}

void add_holders(Report& report, std::optional<Grouping> by) {
  const Verdict& verdict = report.verdict;
  if (verdict.cause == Cause::kHostMemory) {
    report.holders = host_holders(*verdict.run, *verdict.kill);
    report.holders_of = "host memory at the kill";
  } else if (!verdict.failure) {
    return;
  } else if (verdict.cause == Cause::kHeldElsewhere) {
    const Range& outside = verdict.failure->budget.outside;
    report.holders = {{"other processes", outside.stated.value_or(outside.least)}};
    if (report.device) report.holders = holders_of(*report.device);
    report.holders_of = device_text(verdict.failure->refusal.failure->pool.device);
  } else {
    add_pool_holders(report, *verdict.failure->refusal.failure, by);
  }
}

void add_wedge_advice(Report& report) {
  const Holders& wedges = report.wedges->holders;
  if (wedges.empty() || wedges.front().known_by_size()) return;
  // What the step itself is using can be neither moved nor freed.
  const Holder& largest = wedges.front();
  if (largest.ages && 2 * largest.ages->this_step > largest.bytes) return;
  report.advice.push_back(
      {fmt::format("Allocate what {} keeps before the large tensors, or keep it on the host.",
                   largest.name),
       fmt::format("Just {} of live chunks cut up a piece of {}.", size_text(total_of(wedges)),
                   size_text(report.wedges->piece))});
}

// A job that has not run out yet is told first that it will.
void add_warning(Report& report) {
  const std::string warning =
      warning_text(*report.growth, report.verdict.run->processes.size() > 1);
  if (report.growth->matters() && !report.verdict.ran_out_of_memory()) {
    report.summary = warning + " " + report.summary;
  } else {
    report.details.push_back(warning);
  }
}

// Where the ranks are at fault, that is the thing to change.
void add_rank_advice(Report& report) {
  const Verdict& verdict = report.verdict;
  const bool on_device = verdict.failure && verdict.cause != Cause::kHostMemory &&
                         verdict.failure->refusal.failure->pool.memory == Memory::kDevice;
  for (const RankFlag& flag : report.rank_flags) {
    if (flag.remedy.empty() || !on_device) continue;
    if (flag.kind == RankFlag::Kind::kStrayContext) {
      report.advice.push_back({flag.remedy, flag.text});
    } else if (ranks_on_gpu_of(*verdict.failure->refusal.process, report.ranks) > 1) {
      if (verdict.cause == Cause::kHeldElsewhere) report.advice.clear();
      report.advice.insert(report.advice.begin(), {flag.remedy, flag.text});
    }
  }
  if (verdict.cause != Cause::kPinnedHost) return;
  const auto host =
      std::ranges::find(report.hosts, verdict.failure->refusal.process->host, &HostTotal::name);
  if (host == report.hosts.end() || host->ranks < 2 || host->pinned == 0) return;
  report.details.insert(report.details.begin(),
                        fmt::format("The {} ranks on {} had pinned {} together.", host->ranks,
                                    host->name, size_text(host->pinned)));
}

void add_ranks(Report& report) {
  const Run& run = *report.verdict.run;
  report.ranks = ranks_of(report.verdict);
  report.rank_flags = flags_of(run, report.ranks);
  report.hosts = hosts_of(run);
  report.clocks = clocks_of(report.ranks);
  add_rank_advice(report);
}

// Like ranks have like notes, so each is given once.
std::vector<std::string> notes_of(const Verdict& verdict) {
  const Run& run = *verdict.run;
  std::vector<std::string> notes = run.notes;
  std::set<std::string> seen(notes.begin(), notes.end());
  for (const Process& process : run.processes) {
    for (const std::string& note : process.notes) {
      if (!seen.insert(note).second) continue;
      const bool named = run.processes.size() > 1 && (process.pid || process.rank);
      notes.push_back(named ? process_text(process) + ": " + note : note);
    }
  }
  if (const auto brief = std::ranges::count(run.processes, true, &Process::brief)) {
    notes.push_back(fmt::format(
        "Steps and growth were not looked for in {} of the {} processes. For one of those, report "
        "on its tape.",
        number_text(brief), number_text(run.processes.size())));
  }
  if (verdict.failure) {
    const Refusal& refusal = verdict.failure->refusal;
    const Pool* pool = find_pool(*refusal.process, refusal.failure->pool);
    if (pool != nullptr && is_framework(pool->identity) && !pool->exact_order) {
      notes.push_back(
          fmt::format("The order of events in {} is not exact, so calls that other "
                      "threads had in flight may be missing from its figures.",
                      pool_text(pool->identity)));
    }
  }
  return notes;
}

}  // namespace

const Run& choose_run(std::span<const Run> runs, const std::optional<std::string>& id) {
  if (!id && runs.size() == 1) return runs.front();
  const auto chosen = std::find_if(runs.rbegin(), runs.rend(), [&](const Run& run) {
    return id ? run.id == *id : judge(run).ran_out_of_memory();
  });
  if (chosen != runs.rend()) return *chosen;
  if (!id) return runs.back();
  std::vector<std::string> ids;
  for (const Run& run : runs.last(std::min(runs.size(), kIdsInError))) ids.push_back(run.id);
  throw NotFound(fmt::format("there is no run {}; the newest are: {}", *id, joined(ids, ", ")));
}

Report findings_of(const Run& run, const ReportChoice& choice) {
  Report report{.verdict = judge(run, choice.failure)};
  const Verdict& verdict = report.verdict;
  if (verdict.failure && verdict.cause != Cause::kHostMemory) {
    report.device = account_at(run, verdict.failure->refusal);
  }
  report.summary = summary_of(verdict, account_of(report));
  report.details = details_of(verdict);
  if (verdict.failure) {
    report.growth = verdict.failure->growth;
  } else {
    add_peak_and_growth(report, choice.by);
    if (report.growth) add_warning(report);
  }
  add_holders(report, choice.by);
  return report;
}

Report make_report(std::span<const Run> runs, const ReportChoice& choice) {
  const Run& run = choose_run(runs, choice.run);
  Report report = findings_of(run, choice);
  const Verdict& verdict = report.verdict;
  if (!verdict.ran_out_of_memory()) report.headroom = headroom_of(run);
  const bool refused = verdict.failure && verdict.cause != Cause::kHostMemory;
  const auto replayed =
      refused ? replay_for_advice(*verdict.failure, report.fails_in_usual_step()) : std::nullopt;
  report.advice = advise(verdict, report.holders, account_of(report), growth_of(report),
                         replayed ? &*replayed : nullptr);
  if (replayed) report.useless = replayed->useless;
  if (report.wedges) add_wedge_advice(report);
  add_ranks(report);
  report.failures = fold_failures(run, verdict.refusals);
  report.notes = notes_of(verdict);
  if (replayed && !replayed->mismatch.empty()) report.notes.push_back(replayed->mismatch);
  bool suspicion_told = false;
  for (const Run& other : runs) {
    if (&other == &run) continue;
    const Verdict its = judge(other);
    report.other_runs.push_back({&other, its.cause, gist_of(its), &other > &run});
    const bool suspect =
        !its.ran_out_of_memory() && its.death && its.death->link == CrashLink::kSuspected;
    if (suspect && &other > &run && !std::exchange(suspicion_told, true)) {
      report.details.push_back(fmt::format("In the later run {}, {}.", other.id, gist_of(its)));
    }
  }
  return report;
}

}  // namespace oomtape
