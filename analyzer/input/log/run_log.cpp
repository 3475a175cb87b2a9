#include "analyzer/input/log/run_log.h"

#include <algorithm>
#include <utility>

namespace oomtape::logs {
namespace {

constexpr std::size_t kMostEndings = 64;

bool is_worth_listing(ProcessLog& log) { return has_facts(log) || log.process.framework; }

// A launcher's summary or a thread's title repeats a rank's error without that rank's tag.
void drop_untagged_echoes(RunLog& run) {
  const auto untagged = std::find_if(run.processes.begin(), run.processes.end(),
                                     [](const auto& log) { return log->untagged; });
  if (untagged == run.processes.end()) return;
  for (const auto& log : run.processes) {
    if (!log->untagged) (*untagged)->refusals.drop_echoes_of(log->refusals);
  }
}

// Where a dump was cut within a line, the rest of that line has lost its tag or seems to have
// another.
void drop_scraps(RunLog& run) {
  const bool better = std::any_of(run.processes.begin(), run.processes.end(), [](const auto& log) {
    const std::vector<Refusal>& all = log->refusals.all();
    return std::any_of(all.begin(), all.end(),
                       [](const Refusal& one) { return !one.harmless() && !one.scrap(); });
  });
  if (!better) return;
  for (const auto& log : run.processes) {
    if (log->refusals.all().size() != 1 || !log->refusals.current()->scrap()) continue;
    log->refusals = {};
    log->process.framework.reset();
  }
}

}  // namespace

bool has_facts(ProcessLog& log) { return log.refusals.current() != nullptr || log.process.crash; }

void RunLog::add(Ending ending) {
  if (ending.reason == Ending::Reason::kError) awaits_progress = true;
  if (endings.size() == kMostEndings) {
    const auto middle = endings.begin() + kMostEndings / 2;
    const auto lesser = std::find_if(middle, endings.end(), [](const Ending& other) {
      return other.reason != Ending::Reason::kHostMemory;
    });
    endings.erase(lesser != endings.end() ? lesser : middle);
  }
  endings.push_back(std::move(ending));
}

void RunLog::progressed(const ProcessLog& writer, LineNumber line) {
  bool waiting = false;
  for (const auto& log : processes) {
    const bool own = log.get() == &writer;
    if (log->process.crash || (log->dead && !own)) continue;
    bool settled = true;
    for (Refusal& refusal : log->refusals.all()) {
      if (refusal.outlived()) continue;
      const bool doubtful = log->dead || (!own && !refusal.harmless());
      if (++refusal.steps_since >= (doubtful ? kStepsThatDisproveDeath : 1)) {
        refusal.failure.sequel.progress_line = line;
      } else {
        settled = false;
      }
    }
    if (settled) log->dead = log->spoke_after_death = false;
    waiting = waiting || !settled;
  }
  const auto dead = [](const auto& log) { return log->dead; };
  if (std::none_of(processes.begin(), processes.end(), dead)) {
    std::erase_if(endings,
                  [](const Ending& ending) { return ending.reason == Ending::Reason::kError; });
  }
  awaits_progress = waiting;
}

void RunLog::close() {
  by_tag.clear();
  std::erase_if(processes, [](const auto& log) { return !is_worth_listing(*log); });
}

std::vector<Process> RunLog::finish_processes(std::size_t& chunk_budget) {
  drop_scraps(*this);
  drop_untagged_echoes(*this);
  std::vector<Process> finished;
  for (const auto& log : processes) {
    if (is_worth_listing(*log)) finished.push_back(std::move(*log).finish(chunk_budget));
  }
  return finished;
}

}  // namespace oomtape::logs
