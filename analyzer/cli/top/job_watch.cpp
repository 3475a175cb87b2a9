#include "analyzer/cli/top/job_watch.h"

#include <algorithm>
#include <ctime>

#include "analyzer/analysis/explanation.h"
#include "analyzer/cli/run/launch.h"
#include "analyzer/input/input_error.h"
#include "analyzer/input/inputs.h"
#include "analyzer/input/mapped_file.h"
#include "analyzer/input/tape/read_fate.h"
#include "analyzer/model/parallel.h"

namespace oomtape {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Reading the figures, and looking for growth, may each take this share of one core.
constexpr int kShare = 20;
constexpr std::size_t kMostGrowthChecks = 16;  // in one look
constexpr Duration kOldestGrowthCheck = 1min;

Duration processor_time() { return Duration(std::clock()); }

// A young job changes quickly.
bool needs_growth_check(const Vitals& vitals) {
  const Process& process = vitals.process;
  if (!vitals.growth_checked) return true;
  const Duration unchecked = *process.last_seen - *vitals.growth_checked;
  return unchecked >
         (vitals.may_be_running()
              ? std::min((*process.last_seen - *process.started) / 4, kOldestGrowthCheck)
              : Duration());
}

}  // namespace

Overview JobWatch::look() {
  const Duration before = processor_time();
  Overview overview{.directory = input_, .time = wall_time()};
  if (!has_tapes()) return overview;
  std::optional<Evidence> evidence;
  try {
    evidence.emplace(std::vector{input_}, wanted_run_, &symbolizer_);
  } catch (const InputError& unreadable) {
    // The only tape may be an instant old.
    if (!fs::is_directory(input_)) throw;
    overview.notes.push_back(note_on(unreadable));
    return overview;
  }
  overview.notes = evidence->notes;
  const Tapes tapes = choose_run(*evidence, overview);
  // Asked first, so that a run that is over has all its records.
  const bool supervised = is_supervised(RunRecords::prefix(overview.run));
  read(tapes, overview);
  rest_ = (processor_time() - before) * kShare;
  check_growth(tapes);

  for (const auto& [name, vitals] : vitals_) overview.processes.push_back(vitals);
  std::ranges::sort(overview.processes, {}, [](const Vitals& it) {
    return std::pair(it.process.rank, it.process.started);
  });
  overview.running = supervised || std::ranges::any_of(overview.processes, &Vitals::may_be_running);
  if (overview.running || vitals_.empty()) return overview;
  // A newer launch has yet to make its first tape.
  if (!wanted_run_ && is_supervised("")) return {.directory = input_, .time = overview.time};
  if (const std::pair now(overview.run, vitals_.size()); std::exchange(ended_, now) != now) {
    ending_ =
        gist_of(judge(read_inputs({input_}, {.only_run = overview.run, .symbols = false}).back()));
  }
  overview.ending = ending_;
  return overview;
}

bool JobWatch::has_tapes() const {
  std::error_code error;
  const fs::file_status status = fs::status(input_, error);
  if (status.type() == fs::file_type::not_found) return false;
  if (error) throw InputError(input_, error.message());
  if (fs::is_directory(status)) {
    if (const fs::directory_iterator listing(input_, error); error) {
      throw InputError(input_, error.message());
    }
    return std::ranges::any_of(names_in(input_),
                               [](const std::string& name) { return name.ends_with(".tape"); });
  }
  if (fs::is_regular_file(status) && is_tape(MappedFile(input_).bytes())) return true;
  throw InputError(input_, "top follows a directory of tapes, or one tape. For this, use report");
}

JobWatch::Tapes JobWatch::choose_run(const Evidence& evidence, Overview& overview) const {
  struct Candidate {
    bool running = false;
    std::uint64_t started = UINT64_MAX;
    Tapes tapes;
  };
  std::map<std::string, Candidate> runs;
  for (const TapeSource& tape : evidence.tapes) {
    std::error_code error;
    if (!fs::is_regular_file(tape.name, error)) continue;  // it is in a pack
    try {
      const MappedFile file(tape.name);
      const tape::Header header = TapeImage::read_header(file.bytes(), tape.name);
      Candidate& run = runs[tape.run_id];
      run.running = run.running || look_for(header, file.locked()).running;
      run.started = std::min(run.started, header.wall_time());
      run.tapes.push_back(&tape);
    } catch (const InputError& unreadable) {
      overview.notes.push_back(note_on(unreadable));
    }
  }
  const auto chosen = std::ranges::max_element(
      runs, {}, [](const auto& run) { return std::pair(run.second.running, run.second.started); });
  if (chosen == runs.end()) return {};
  overview.run = chosen->first;
  for (const auto& [id, run] : runs) {
    if (run.running && id != overview.run) overview.other_runs.push_back(id);
  }
  return chosen->second.tapes;
}

void JobWatch::read(const Tapes& tapes, Overview& overview) {
  std::vector<std::optional<Vitals>> fresh(tapes.size());
  std::vector<std::string> problems(tapes.size());
  for_each_index(tapes.size(), [&](std::size_t index) {
    const auto known = vitals_.find(tapes[index]->name);
    // One that has vanished may only have been silent on another host.
    if (known != vitals_.end() && !known->second.may_be_running() &&
        (known->second.process.fate != Fate::kVanished || tapes[index]->host == host_name())) {
      fresh[index] = known->second;
      return;
    }
    try {
      fresh[index] =
          vitals_of(tapes[index]->read({.symbolizer = &symbolizer_, .traces = false}).process);
    } catch (const InputError& unreadable) {
      problems[index] = note_on(unreadable);
      return;
    }
    if (known == vitals_.end()) return;
    fresh[index]->growth_checked = known->second.growth_checked;
    fresh[index]->growth = known->second.growth;
  });
  vitals_.clear();
  for (std::size_t i = 0; i < tapes.size(); ++i) {
    if (fresh[i]) vitals_.emplace(tapes[i]->name, std::move(*fresh[i]));
    if (!problems[i].empty()) overview.notes.push_back(problems[i]);
  }
}

// Finding steps takes many times as long as the rest, so the likeliest take turns.
void JobWatch::check_growth(Tapes tapes) {
  if (wall_time() < next_growth_check_) return;
  const Duration before = processor_time();
  std::erase_if(tapes, [&](const TapeSource* tape) {
    return !vitals_.contains(tape->name) || !needs_growth_check(vitals_.at(tape->name));
  });
  std::ranges::stable_sort(tapes, {}, [&](const TapeSource* tape) {
    const Vitals& vitals = vitals_.at(tape->name);
    return std::pair(vitals.growth_checked, kUnbounded - vitals.trough_rise);
  });
  for_each_index(std::min(tapes.size(), kMostGrowthChecks), [&](std::size_t index) {
    Vitals& vitals = vitals_.at(tapes[index]->name);
    try {
      Process process = tapes[index]->read({.symbolizer = &symbolizer_}).process;
      vitals.growth_checked = process.last_seen;
      vitals.growth = rise_in(std::move(process));
    } catch (const InputError&) {
      return;  // it has just gone, which the next look shows
    }
  });
  next_growth_check_ = wall_time() + (processor_time() - before) * kShare;
}

// `oomtape run` holds its record locked, also between one process of the job and the next.
bool JobWatch::is_supervised(const std::string& prefix) const {
  return std::ranges::any_of(names_in(input_), [&](const std::string& name) {
    if (!name.starts_with(prefix) || !name.ends_with(kOpenRecord)) return false;
    try {
      return MappedFile(fs::path(input_) / name).locked();
    } catch (const InputError&) {
      return false;  // it has just been closed
    }
  });
}

}  // namespace oomtape
