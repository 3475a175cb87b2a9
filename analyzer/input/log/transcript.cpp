#include "analyzer/input/log/transcript.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace oomtape::logs {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostRuns = 200;
constexpr std::size_t kMostProcesses = 8192;

std::string key_of(const Tag& tag) {
  if (tag.rank) return fmt::format("rank {}", *tag.rank);
  return tag.pid ? fmt::format("pid {} {}", *tag.pid, tag.label) : tag.label;
}

std::optional<Duration> apart(std::optional<Time> a, std::optional<Time> b) {
  return a && b ? std::optional(std::chrono::abs(*a - *b)) : std::nullopt;
}

bool same_function(const Frame& a, const Frame& b) {
  return a.file == b.file && a.function == b.function;
}

// A traceback starts at the frame that caught its exception. Where that frame raised another, the
// second traceback has the callers that the first lacks.
void extend_outwards(Frames& stack, const Frames& outermost_first) {
  auto callers = outermost_first.rbegin();
  if (!stack.empty()) {
    callers = std::find_if(callers, outermost_first.rend(),
                           [&](const Frame& frame) { return same_function(frame, stack.back()); });
    if (callers == outermost_first.rend()) return;
    ++callers;
  }
  constexpr std::size_t kDeepest = 512;
  if (stack.size() < kDeepest) stack.insert(stack.end(), callers, outermost_first.rend());
}

}  // namespace

Transcript::Transcript(LineNumber first_line) : runs_(1) { run().first_line = first_line; }

ProcessLog& Transcript::process(const Tag& tag) {
  RunLog& current = run();
  std::string key = key_of(tag);
  const auto known = current.by_tag.find(key);
  if (known != current.by_tag.end()) return *known->second;
  if (current.processes.size() >= kMostProcesses && !tag.empty()) {
    note(fmt::format("Past the first {} tags, lines are read as untagged.", kMostProcesses));
    return process({});
  }
  ProcessLog& added = *current.processes.emplace_back(std::make_unique<ProcessLog>());
  added.process = {.pid = tag.pid, .host = tag.label, .rank = tag.rank, .complete = false};
  added.untagged = tag.empty();
  current.by_tag.emplace(std::move(key), &added);
  return added;
}

ProcessLog* Transcript::with_pid(int pid, const std::string& host) {
  const auto known = run().by_tag.find(key_of({.pid = pid, .label = host}));
  return known != run().by_tag.end() ? known->second : nullptr;
}

void Transcript::turn_to(const Line& line, bool after_gap) {
  line_ = &line;
  if (after_gap) ++gaps_;
  writer_ = &process(line.tag);
  writer_->lines += std::exchange(writer_->gaps, gaps_) == gaps_ ? 1 : ProcessLog::kBlockReach;
  // A single line between two messages may be part of the first.
  if (writer_->dead && !writer_->is_open(Block::kTraceback) &&
      writer_->lines - writer_->last_understood > 2) {
    writer_->spoke_after_death = true;
  }
}

void Transcript::start_run() {
  if (runs_.size() == kMostRuns) {
    // Keep the latest run that had a refusal, however many clean ones follow it.
    const auto had_refusal = [](RunLog& earlier) {
      return std::any_of(earlier.processes.begin(), earlier.processes.end(),
                         [](auto& log) { return has_facts(*log); });
    };
    runs_.erase(runs_.begin() + (had_refusal(runs_[0]) && !had_refusal(runs_[1]) ? 1 : 0));
    ++runs_left_out_;
  }
  // The traceback that is being read already belongs to the new run.
  ProcessLog& before = process(line_->tag);
  runs_.push_back({.started = line_->time(), .first_line = line_->number});
  writer_ = &process(line_->tag);
  writer_->gaps = gaps_;
  for (const Block block : {Block::kTraceback, Block::kException}) {
    if (!before.is_open(block)) continue;
    writer_->traceback = before.traceback;
    writer_->dead = before.dead;
    writer_->open(block);
  }
  // The steps between an excerpt that breaks off and the next run are the next run's.
  if (Refusal* last = before.refusals.current(); last != nullptr && last->breaks_off()) {
    last->failure.sequel.progress_line.reset();
  }
  runs_[runs_.size() - 2].close();
}

bool Transcript::belongs_to_another_run(const Refusal& mention) {
  const Refusal* last = writer_->refusals.current();
  // A few lines of a dump are more likely a reply's quote than all that is left of another run.
  if (mention.dump && last != nullptr && last->dump) return false;
  // A launcher's summary repeats a rank's error.
  const auto told_it = [&](const auto& log) { return log->refusals.is_echoed_by(mention); };
  if (line_->tag.empty() && run().over &&
      std::any_of(run().processes.begin(), run().processes.end(), told_it)) {
    return false;
  }
  // A tag that is new to the run is a rank on another node, whose launcher is yet to report.
  if (run().over) return last != nullptr || writer_->process.crash || line_->tag.empty();
  if (last == nullptr) return writer_->process.crash && writer_->spoke_after_death;
  const std::optional<Duration> gap = apart(last->failure.time, mention.failure.time);
  // Nothing that is still running leaves its dump unfinished: this log is made of excerpts.
  if (gap) return (writer_->dead && *gap > 1min) || (last->breaks_off() && *gap > 10min);
  return writer_->spoke_after_death && !last->harmless() &&
         last->failure.pool.device == mention.failure.pool.device;
}

void Transcript::attach_traceback(Refusal& refusal) {
  const Traceback& traceback = writer_->traceback;
  if (!traceback.of_definition) extend_outwards(refusal.raised_at, traceback.frames);
}

Refusal& Transcript::refused(Refusal mention) {
  mention.failure.line = line_->number;
  mention.failure.time = line_->time();
  mention.raised = mention.by_error && !mention.harmless() &&
                   (writer_->is_open(Block::kException) || writer_->is_open(Block::kTraceback));
  mention.uncaught = mention.raised && writer_->dead;
  if (mention.raised) {
    // That exception turns out to be this refusal, and no other error.
    std::erase_if(run().endings, [&](const Ending& ending) {
      return ending.reason == Ending::Reason::kError &&
             ending.line == writer_->traceback.exception_line;
    });
  }
  Refusal* known = writer_->refusals.repeated_by(mention);
  if (known == nullptr && belongs_to_another_run(mention)) start_run();
  writer_->spoke_after_death = false;
  if (!mention.failure.dispensable) {
    writer_->count.reset();
    run().awaits_progress = true;
  }
  const bool raised = mention.raised;
  if (known != nullptr) {
    writer_->refusals.merge(*known, std::move(mention));
  } else {
    known = &writer_->refusals.add(std::move(mention));
  }
  if (raised) attach_traceback(*known);
  return *known;
}

void Transcript::tolerate_last_refusal() {
  constexpr LineNumber kLongestMessage = 4;
  Refusal* last = writer_->refusals.current();
  if (last == nullptr || last->raised || (last->dump && last->dump->begun())) return;
  if (line_->number - last->failure.line.value_or(0) <= kLongestMessage) {
    last->failure.dispensable = true;
  }
}

ProcessLog& Transcript::crashed(Crash crash, std::optional<int> pid, const std::string& host) {
  ProcessLog* victim = pid ? with_pid(*pid, host) : nullptr;
  if (victim == nullptr) {
    if (run().over && (line_->tag.empty() || has_facts(*writer_))) start_run();
    const bool taken = pid && writer_->process.pid && writer_->process.pid != pid;
    victim = taken ? &process({.pid = pid, .label = host}) : writer_;
  }
  if (pid && !victim->process.pid) {
    victim->process.pid = pid;
    run().by_tag.emplace(key_of({.pid = pid, .label = host}), victim);
  }
  if (!host.empty()) victim->process.host = host;
  victim->dead = true;
  crash.line = line_->number;
  crash.time = line_->time();
  // One handler passes the signal on to the next, and the first saw the fault itself.
  std::optional<Crash>& known = victim->process.crash;
  if (!known) {
    known = std::move(crash);
  } else if (!known->fault_address && known->signal == crash.signal) {
    known->fault_address = crash.fault_address;
  }
  return *victim;
}

void Transcript::saw_crash(int signal, const Tag& victim) {
  ProcessLog* named = nullptr;
  for (const auto& log : run().processes) {
    const Process& known = log->process;
    if (known.crash && known.crash->signal == signal) return;
    if (victim.rank ? known.rank == victim.rank : victim.pid && known.pid == victim.pid) {
      named = log.get();
    }
  }
  if (named == nullptr) named = writer_;
  if (named->process.crash) return;
  // An untagged log may hold several processes' lines, so one that has facts is not given a name.
  if (!has_facts(*named) && !named->process.rank) {
    named->process.rank = victim.rank;
    if (victim.pid) named->process.pid = victim.pid;
  }
  named->process.crash = Crash{.signal = signal, .time = line_->time(), .line = line_->number};
  named->dead = true;
}

void Transcript::ended(Ending ending) {
  ending.line = line_->number;
  ending.time = line_->time();
  run().add(std::move(ending));
}

void Transcript::starting(bool once) {
  const Refusal* last = writer_->refusals.current();
  const std::optional<Duration> gap =
      last != nullptr ? apart(last->failure.time, line_->time()) : std::nullopt;
  // Among untagged ranks, one may still be starting when another has already failed.
  const bool straggler = gap && *gap < (last->harmless() ? 30s : 2s);
  const bool killed = std::any_of(run().endings.begin(), run().endings.end(), [](auto& ending) {
    return ending.reason != Ending::Reason::kError && ending.reason != Ending::Reason::kExited;
  });
  if (run().over || killed || (!straggler && (writer_->dead || (once && last != nullptr)))) {
    for (const Block block : {Block::kTraceback, Block::kException}) writer_->close(block);
    start_run();
  }
  if (!run().started) run().started = line_->time();
}

void Transcript::progressed() {
  if (run().over) {
    if (++run().steps_since_over == kStepsThatDisproveDeath) start_run();
    return;
  }
  run().progressed(*writer_, line_->number);
}

void Transcript::note(const std::string& text) {
  std::vector<std::string>& notes = run().notes;
  if (std::find(notes.begin(), notes.end(), text) == notes.end()) notes.push_back(text);
}

std::vector<Run> Transcript::finish(const std::string& name, LineNumber last_line) && {
  if (runs_left_out_ > 0) {
    note(fmt::format("{} earlier runs in this log are not listed.", runs_left_out_));
  }
  // The latest runs matter most, so theirs are the chunk lists that are kept.
  std::size_t chunk_budget = 1'000'000;
  std::vector<Run> runs(runs_.size());
  for (std::size_t i = runs.size(); i-- > 0; runs_.pop_back()) {
    RunLog& log = run();
    runs[i] = {.id = std::to_string(runs_left_out_ + i + 1),
               .sources = {{SourceKind::kLog, name}},
               .started = log.started,
               .first_line = log.first_line,
               .last_line = std::max(last_line, log.first_line),
               .endings = std::move(log.endings),
               .notes = std::move(log.notes)};
    last_line = log.first_line - 1;
    runs[i].processes = log.finish_processes(chunk_budget);
  }
  return runs;
}

}  // namespace oomtape::logs
