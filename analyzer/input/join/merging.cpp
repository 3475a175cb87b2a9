#include "analyzer/input/join/merging.h"

#include <algorithm>
#include <csignal>
#include <iterator>
#include <utility>

#include "analyzer/input/join/clocks.h"
#include "analyzer/input/join/endings.h"
#include "analyzer/model/log_line.h"

namespace oomtape::join {
namespace {

template <typename T>
void fill(std::optional<T>& known, const std::optional<T>& told) {
  if (!known) known = told;
}

template <typename Container>
void fill(Container& known, const Container& told) {
  if (known.empty()) known = told;
}

// A traceback's frames called the native ones that a tape has of the same request.
void add_python_frames(Stack& known, const Stack& told) {
  if (std::ranges::any_of(known, &Frame::python)) return;
  if (known.empty() || std::ranges::all_of(told, &Frame::python)) {
    Frames both(known.begin(), known.end());
    both.insert(both.end(), told.begin(), told.end());
    known = std::move(both);
  }
}

void merge_site(Process& process, Failure& known, const Site& told) {
  Site site = known.site ? *known.site : Site{};
  fill(site.op, told.op);
  fill(site.shape, told.shape);
  fill(site.dtype, told.dtype);
  add_python_frames(site.stack, told.stack);
  // A tape counts refusals by site, and this one leaves the site that it shared.
  for (Pool& pool : process.pools) {
    for (RefusalCount& counted : pool.refusal_counts) {
      if (pool.identity.name == known.pool.name && counted.site == known.site &&
          !counted.harmless && counted.count > 0) {
        --counted.count;
      }
    }
  }
  known.site = std::make_shared<const Site>(std::move(site));
}

void merge_failure(Process& process, Failure& known, const Failure& told) {
  fill(known.line, told.line);
  if (told.site && !is_incidental(known) && !known.sequel.served) {
    merge_site(process, known, *told.site);
  }
  fill(known.requested, told.requested);
  fill(known.device, told.device);
  if (known.pool.name == told.pool.name || !known.thread)
    fill(known.figures.limit, told.figures.limit);
  if (known.thread) return;  // a tape's figures are whole, and it knows what followed

  if (told.requested && known.requested->precision != Precision::kExact) {
    known.requested = told.requested;
  }
  if (known.pool.name.empty()) known.pool = told.pool;
  fill(known.time, told.time);
  fill(known.figures.in_use, told.figures.in_use);
  fill(known.figures.reserved, told.figures.reserved);
  fill(known.figures.largest_free, told.figures.largest_free);
  fill(known.figures.idle, told.figures.idle);
  fill(known.state, told.state);
  fill(known.listed_holders, told.listed_holders);
  fill(known.sequel.progress_line, told.sequel.progress_line);
}

void merge_crash(Process& process, const Crash& told) {
  if (!may_have_died_of(process, told)) return;
  if (!process.crash) process.crash = told;
  process.fate = Fate::kCrashed;
  fill(process.crash->line, told.line);
  fill(process.crash->fault_address, told.fault_address);
  add_python_frames(process.crash->stack, told.stack);
}

void merge_process(Process& known, Process told) {
  fill(known.pid, told.pid);
  fill(known.rank, told.rank);
  fill(known.framework, told.framework);
  if (told.crash) merge_crash(known, *told.crash);
  for (Pool& pool : told.pools) {
    const auto same = [&](const Pool& other) { return other.identity.name == pool.identity.name; };
    if (!is_taped(known) && std::ranges::none_of(known.pools, same)) {
      known.pools.push_back(std::move(pool));
    }
  }
  if (!is_taped(known)) {
    fill(known.devices, told.devices);
    std::ranges::move(told.notes, std::back_inserter(known.notes));
  }
  std::ranges::move(told.failures, std::back_inserter(known.failures));
}

// The one process of the job that `told` can be. Untagged lines in different logs are taken for
// one process only if no more than one of them fails.
Process* counterpart(Run& job, const Process& told) {
  Process* found = nullptr;
  int candidates = 0;
  for (Process& process : job.processes) {
    if (!may_be_one(process, told)) continue;
    if (told.pid && process.pid) return &process;
    if (told.crash && !may_have_died_of(process, *told.crash)) continue;
    const bool same_rank = told.rank && process.rank;
    const bool both_fail = !told.failures.empty() && !process.failures.empty();
    if (!same_rank && !is_taped(process) && (both_fail || told.rank)) continue;
    found = &process;
    ++candidates;
  }
  return candidates == 1 ? found : nullptr;
}

void merge_processes(Run& job, Run& log, const Comparison& comparison) {
  std::vector<Process> added;
  for (std::size_t p = 0; p < log.processes.size(); ++p) {
    Process& told = log.processes[p];
    if (is_taped(job)) rebase(told, comparison.zone);
    Process* known = nullptr;
    std::vector<Failure> own;
    for (std::size_t f = 0; f < told.failures.size(); ++f) {
      const auto shared = comparison.shared.find({p, f});
      if (shared != comparison.shared.end()) {
        Process& owner = job.processes[shared->second.process];
        merge_failure(owner, owner.failures[shared->second.failure], told.failures[f]);
        if (known == nullptr || !is_incidental(told.failures[f])) known = &owner;
      } else {
        own.push_back(std::move(told.failures[f]));
      }
    }
    told.failures = std::move(own);
    if (known == nullptr) known = counterpart(job, told);
    if (known != nullptr) {
      // A tape keeps the first and the latest refusals and has counted the rest, and an error
      // without a size is the echo of one of them.
      std::erase_if(told.failures, [&](const Failure& failure) {
        const bool minor =
            is_incidental(failure) || failure.sequel.progress_line || !failure.requested;
        return minor && is_taped(*known) && !known->failures.empty();
      });
      merge_process(*known, std::move(told));
      continue;
    }
    // A kill is among the endings, and a fault that only the kernel names is some other program's.
    const bool crashed = told.crash && told.crash->signal != SIGKILL && told.command.empty();
    if (!told.failures.empty() || crashed || (!is_taped(job) && told.command.empty())) {
      added.push_back(std::move(told));
    }
  }
  std::ranges::move(added, std::back_inserter(job.processes));
}

// Of the kernel's kills, those that name the job's processes count; failing that, the latest.
void merge_endings(Run& job, std::vector<Ending> endings) {
  const auto by_kernel = [](const Ending& ending) { return ending.witness == "the kernel"; };
  bool kill_found = std::ranges::any_of(endings, [&](const Ending& ending) {
    return by_kernel(ending) && names_process_of(ending, job);
  });
  std::vector<Ending> kept;
  std::string note;
  std::ranges::reverse(endings);
  for (Ending& ending : endings) {
    if (by_kernel(ending) && kill_found && !names_process_of(ending, job)) continue;
    if (const std::string objection = objection_to(ending, job); !objection.empty()) {
      if (note.empty()) {
        note = "Left out what " + ending.witness + " reports (" + cite(ending.line.value_or(0)) +
               "): " + objection + ".";
      }
      continue;
    }
    kill_found = kill_found || by_kernel(ending);
    kept.push_back(std::move(ending));
  }
  if (!note.empty()) job.notes.push_back(std::move(note));
  std::move(kept.rbegin(), kept.rend(), std::back_inserter(job.endings));
}

}  // namespace

void merge(Run& job, Run log, const Comparison& comparison) {
  // First, so that the log's own account of a kill cannot vouch for its other endings.
  merge_endings(job, std::move(log.endings));
  merge_processes(job, log, comparison);
  fill(job.started, log.started);
  job.sources.push_back(std::move(log.sources.front()));
  for (std::string& note : log.notes) {
    if (std::ranges::find(job.notes, note) == job.notes.end()) job.notes.push_back(std::move(note));
  }
}

}  // namespace oomtape::join
