#include "analyzer/cli/run/observer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>
#include <set>
#include <sstream>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/report.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/cli/log.h"
#include "analyzer/cli/output_file.h"
#include "analyzer/cli/report_command.h"
#include "analyzer/cli/run/earlier_deaths.h"
#include "analyzer/cli/run/nothing_recorded.h"
#include "analyzer/cli/run/supervisor.h"
#include "analyzer/cli/run/tape_watch.h"
#include "analyzer/cli/screens.h"
#include "analyzer/input/input_error.h"
#include "analyzer/input/inputs.h"
#include "analyzer/input/pack/pack_writer.h"

namespace oomtape {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookEvery = 2s;
// TensorFlow's allocator itself waits 10 s for memory to be freed.
constexpr Duration kPatience = 15s;
// Reading whole tapes may take this share of the time, in a job that survives refusals all day.
constexpr int kReadingShare = 200;
// A run that died on another host is known to be over only after minutes of silence.
constexpr int kLooksUntilRemoteDeaths = 90;

class Observer {
 public:
  Observer(const Launch& launch, Journal& journal, KillWatch& kills)
      : launch_(launch), journal_(journal), kills_(kills), tapes_(launch, kills) {}

  void watch() {
    mention_earlier_deaths(launch_);
    for (std::int64_t looks = 1; !job_ends_within(kLookEvery); ++looks) {
      if (looks == kLooksUntilRemoteDeaths) mention_earlier_deaths(launch_);
      look(/*last=*/false);
      const Time now = wall_time();
      if (now < next_reading_ || !tapes_.take_refusal_before(now - kPatience)) continue;
      const std::clock_t before = std::clock();
      try {
        announce_stall(now);
      } catch (const InputError&) {
        continue;  // the tapes are gone, which is for the last word to say
      }
      next_reading_ = now + Duration(std::clock() - before) * kReadingShare;
    }
    look(/*last=*/true);
  }

  void conclude() {
    const bool recorded = !tapes_.paths().empty();
    if (!recorded && journal_.ended_by_kill()) {
      log_info(
          "the job was killed for host memory: the cgroup's count of such kills rose. It had not "
          "used a GPU yet, so nothing was recorded.");
    } else if (!recorded) {
      log_info("nothing was recorded: " + why_nothing_was_recorded(launch_, journal_.error()));
    } else {
      report();
    }
    journal_.close(/*keep=*/recorded);
  }

 private:
  void look(bool last) {
    const std::string earlier_id = tapes_.run_id();
    tapes_.look(last);
    if (tapes_.run_id() != earlier_id && tapes_.run_id() != launch_.id) {
      journal_.note_restart(tapes_.run_id());
    }
    const KillWatch::Rise rise = kills_.new_kills();
    if (rise.count != 0) journal_.note_kills(rise.count, rise.total);
    if (last && kills_.saw_all()) journal_.note_all_kills_seen();
  }

  [[nodiscard]] std::vector<Run> read(bool symbols) const {
    return read_inputs(tapes_.paths(), {.symbols = symbols,
                                        .needed = [](auto runs) { return key_processes(runs); }});
  }

  void announce_stall(Time now) {
    const std::vector<Run> runs = read(/*symbols=*/false);
    const Verdict verdict = judge(runs.back());
    const Refusal* stalled = nullptr;
    // Those that came with the one that is overdue are part of the same news.
    bool overdue = false;
    for (const Refusal& refusal : verdict.refusals) {
      if (refusal.outcome != Outcome::kFatal || announced_.contains(name(refusal))) continue;
      if (stalled == nullptr) stalled = &refusal;
      overdue = overdue || refusal.failure->time < now - kPatience;
    }
    if (!overdue) return;
    for (const Refusal& refusal : verdict.refusals) {
      if (refusal.outcome == Outcome::kFatal) announced_.insert(name(refusal));
    }
    if (!journal_.is_first_to_tell(name(*stalled))) return;
    const std::vector<Run> named = read(/*symbols=*/true);
    log_info(
        fmt::format("the job is still running, but {} has made no progress in the {} since it "
                    "was refused memory.",
                    process_text(*stalled->process),
                    duration_text(now - stalled->failure->time.value_or(now))));
    log_info(make_report({&named.back(), 1}, {.failure = stalled->number}).summary);
    log_info("for the whole report: " + launch_.report_command(runs.back().id));
  }

  static std::string name(const Refusal& refusal) {
    return fmt::format("{} {} {}", refusal.process->host, refusal.process->pid.value_or(0),
                       refusal.failure->time.value_or(Time()).time_since_epoch().count());
  }

  static bool is_news(const Verdict& verdict) {
    return verdict.ran_out_of_memory() ||
           (verdict.death &&
            (is_fault(verdict.death->crash) || verdict.death->crash.signal == SIGKILL));
  }

  // Otherwise each of a thousand ranks that end well would read the tapes of all.
  [[nodiscard]] bool has_local_news() const {
    const std::vector<std::string>& local = tapes_.local_paths();
    if (!launch_.shared || local.empty() || local.size() == tapes_.paths().size()) return true;
    return is_news(judge(choose_run(read_inputs(local, {.symbols = false}), std::nullopt)));
  }

  // The job's binaries may be gone, with its container, by the time that someone looks.
  void keep_symbols() {
    Symbolizer symbolizer;
    OutputFile file(journal_.symbols_path());
    PackWriter writer(file.stream(), symbolizer);
    for (const std::string& path : tapes_.paths()) {
      writer.add_symbols_of(MappedFile(path).bytes(), path);
    }
    writer.finish();
    file.finish();
  }

  // Symbols can take seconds to load, and most jobs end with nothing to say.
  void report() {
    if (!has_local_news()) return;
    const std::vector<Run> unnamed = read(/*symbols=*/false);
    const Verdict verdict = judge(choose_run(unnamed, std::nullopt));
    if (!is_news(verdict)) return;
    // The ranks that fail later, or are torn down, belong to the same story.
    const bool survived = verdict.failure && verdict.failure->refusal.outcome != Outcome::kFatal;
    if (!journal_.is_first_to_tell(verdict.run->id + (survived ? " survived" : ""))) return;
    try {
      keep_symbols();
    } catch (const InputError& error) {
      log_warning(fmt::format("the symbols were not kept: {}", error.what()));
    }
    if (!verdict.ran_out_of_memory()) return log_info(make_report({verdict.run, 1}).summary);

    const std::vector<Run> runs = read(/*symbols=*/true);
    std::ostringstream text;  // written at once, as the job's other processes may still print
    set_screen(text, screen_at(STDERR_FILENO));
    text << '\n';
    if (!report_if_out_of_memory(choose_run(runs, verdict.run->id), text)) return;
    std::cerr << text.str() + '\n';
    log_info("to see this again: " + launch_.report_command(verdict.run->id));
  }

  const Launch& launch_;
  Journal& journal_;
  KillWatch& kills_;
  TapeWatch tapes_;
  Time next_reading_;
  std::set<std::string> announced_;
};

}  // namespace

void observe(const Launch& launch, Journal& journal, KillWatch& kills) {
  Observer observer(launch, journal, kills);
  observer.watch();
  observer.conclude();
}

}  // namespace oomtape
