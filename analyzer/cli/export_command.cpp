#include "analyzer/cli/export_command.h"

#include <fmt/core.h>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/not_found.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/cli/log.h"
#include "analyzer/cli/output_file.h"
#include "analyzer/cli/status_line.h"
#include "analyzer/input/inputs.h"
#include "analyzer/input/playback.h"
#include "analyzer/output/export/exporter.h"

namespace oomtape {
namespace {

bool is_chosen(const Process& process, const ExportOptions& options) {
  return (!options.pid || process.pid == options.pid) &&
         (!options.rank || process.rank == options.rank);
}

std::vector<const Process*> chosen_processes(const Run& run, const ExportOptions& options) {
  std::vector<const Process*> chosen;
  for (const Process& process : run.processes) {
    if (is_chosen(process, options)) chosen.push_back(&process);
  }
  if (chosen.empty() && (options.pid || options.rank)) {
    throw NotFound(fmt::format("run {} has no process with {} {}", run.id,
                               options.pid ? "pid" : "rank",
                               options.pid ? *options.pid : *options.rank));
  }
  return chosen;
}

// About the failure that decided the chosen processes.
Verdict verdict_on(const Run& run, const ExportOptions& options) {
  Verdict verdict = judge(run, options.choice.failure);
  if (options.choice.failure || (!options.pid && !options.rank)) return verdict;
  std::vector<Refusal> theirs = verdict.refusals;
  std::erase_if(theirs, [&](const Refusal& it) { return !is_chosen(*it.process, options); });
  const Refusal* decisive = decisive_refusal(theirs);
  return decisive != nullptr ? judge(run, decisive->number) : verdict;
}

bool lists_memory(const Verdict& verdict) {
  const Failure* failure = verdict.failure ? verdict.failure->refusal.failure : nullptr;
  return failure != nullptr && (failure->figures.in_use || !holders_at(*failure).empty());
}

// How much of the run its events show.
struct Coverage {
  std::uint64_t processes = 0;
  std::uint64_t events = 0;
  std::uint64_t allocations = 0;
  std::uint64_t kept_allocations = 0;
};

void add_counting(Exporter& exporter, const PlayedProcess& played, Coverage& total) {
  Coverage own;
  const EventSource counted = [&](const Pool& pool, const EventSink& sink) {
    // A log's dump has the count too.
    if (pool.end) own.allocations += pool.allocations.value_or(0);
    played.events(pool, [&](const Event& event) {
      ++own.events;
      if (event.kind == Event::Kind::kAllocate) ++own.kept_allocations;
      sink(event);
    });
  };
  exporter.add({played.judged, played.whole, counted, played.await_turn});
  total = {total.processes + 1, total.events + own.events, total.allocations + own.allocations,
           total.kept_allocations + own.kept_allocations};
}

std::vector<std::string> notes_on(const Run& run, const Coverage& coverage) {
  std::vector<std::string> notes = run.notes;
  if (!is_recorded(run)) {
    notes.emplace_back(
        "A log has only its refusals, and what it lists at each. For every allocation, record the "
        "job with: oomtape run -- COMMAND");
  }
  if (coverage.kept_allocations < coverage.allocations) {
    notes.push_back(fmt::format(
        "The events are partial: the ring has wrapped, and kept {} of {} allocations. What was "
        "live at the failure, the peak and the end is whole. A larger OOMTAPE_SIZE keeps more.",
        number_text(coverage.kept_allocations), number_text(coverage.allocations)));
  }
  return notes;
}

}  // namespace

void export_command(const ExportOptions& options) {
  OutputFile file(options.output, options.inputs);
  if (options.format != "csv") file.refuse_terminal();
  StatusLine status(options.inputs);
  const auto needed = [&](std::span<const Run> runs) {
    const Verdict verdict = verdict_on(choose_run(runs, options.choice.run), options);
    return verdict.failure ? std::vector{verdict.failure->refusal.process}
                           : std::vector<const Process*>();
  };
  const std::vector<Run> runs =
      read_inputs(options.inputs, {.only_run = options.choice.run, .needed = needed});
  const Run& run = choose_run(runs, options.choice.run);
  const std::vector<const Process*> chosen = chosen_processes(run, options);
  const Verdict verdict = verdict_on(run, options);
  if (file.is_standard_output()) status.end();

  const auto exporter = (options.format == "csv"     ? csv_exporter
                         : options.format == "pprof" ? pprof_exporter
                                                     : perfetto_exporter)(file.stream(), verdict);
  Coverage coverage;
  status.show("writing");
  const auto add = [&](const PlayedProcess& played) {
    add_counting(*exporter, played, coverage);
    status.show(fmt::format("written: {} of {} processes", coverage.processes, chosen.size()));
  };
  const std::set<std::string> losses = play_back(options.inputs, run, chosen, add);
  std::vector<std::string> notes = notes_on(run, coverage);
  if (options.format == "pprof" && !is_recorded(run) && !lists_memory(verdict)) {
    notes.emplace_back("This log does not say what a pool held, so the profile is empty.");
  }
  notes.insert(notes.end(), losses.begin(), losses.end());
  exporter->finish(notes);
  const Bytes size = file.finish();
  status.end();

  for (const std::string& note : notes) log_warning(note);
  const std::string which = runs.size() > 1 ? fmt::format(", of {} (see --run)", runs.size()) : "";
  if (!file.is_standard_output()) {
    log_info(fmt::format("wrote {} to {}, from {} of run {}{}", size_text(size), options.output,
                         count_text(coverage.events, "event"), run.id, which));
  } else if (runs.size() > 1) {
    log_info("this is run " + run.id + which);
  }
}

}  // namespace oomtape
