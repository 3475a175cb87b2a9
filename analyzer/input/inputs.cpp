#include "analyzer/input/inputs.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <set>

#include "analyzer/input/core/core_reader.h"
#include "analyzer/input/evidence.h"
#include "analyzer/input/identity.h"
#include "analyzer/input/input_error.h"
#include "analyzer/input/join_logs.h"
#include "analyzer/input/log/log_reader.h"
#include "analyzer/input/mapped_file.h"
#include "analyzer/model/parallel.h"

namespace oomtape {
namespace {

// A run of more tapes than this is read briefly.
constexpr std::size_t kMostInFull = 16;
// Reading a running job again can change which of its processes matter.
constexpr int kMostRounds = 3;

bool knows_more(const Process& a, const Process& b) {
  const auto knowledge = [](const Process& it) {
    return std::tuple(it.crash.has_value(), it.complete, it.last_seen, !it.brief);
  };
  return knowledge(a) > knowledge(b);
}

struct Reading {
  Source source;
  const TapeSource* tape = nullptr;  // null for a core dump
  std::optional<RecordedProcess> recorded;
  std::exception_ptr error;
};

std::vector<Run> runs_of(std::vector<Reading> readings) {
  std::map<std::string, Run> by_id;
  std::map<std::pair<std::string, Identity>, std::size_t> places;
  for (Reading& reading : readings) {
    auto& [id, process] = *reading.recorded;
    Run& run = by_id[id];
    if (run.processes.empty() || process.started < run.started) {
      run.id = id;
      run.started = process.started;
      run.command = process.command;
    }
    run.sources.push_back(std::move(reading.source));
    const auto [known, fresh] =
        places.try_emplace({id, identity_of(process)}, run.processes.size());
    if (fresh) {
      run.processes.push_back(std::move(process));
    } else if (knows_more(process, run.processes[known->second])) {
      run.processes[known->second] = std::move(process);
    }
  }
  std::vector<Run> runs;
  for (auto& [id, run] : by_id) {
    std::sort(run.processes.begin(), run.processes.end(), [](const Process& a, const Process& b) {
      return std::tie(a.rank, a.started) < std::tie(b.rank, b.started);
    });
    runs.push_back(std::move(run));
  }
  std::sort(runs.begin(), runs.end(),
            [](const Run& a, const Run& b) { return a.started < b.started; });
  return runs;
}

class Reader {
 public:
  Reader(const std::vector<std::string>& inputs, const ReadOptions& options)
      : options_(options),
        in_full_{options.symbols ? &symbolizer_ : nullptr, options.seek, false, options.history},
        evidence_(inputs, options.only_run, in_full_.symbolizer) {}

  std::vector<Run> read() {
    read_tapes();
    for (const std::string& path : evidence_.cores) {
      // Apart, since gcc 12 destroys a braced temporary twice if one of its members throws.
      RecordedProcess recorded = read_core(MappedFile(path).bytes(), path, in_full_);
      readings_.push_back({{SourceKind::kCore, path}, nullptr, std::move(recorded)});
    }
    std::vector<std::vector<Run>> logs = read_logs();
    const auto is_brief = [](const Reading& reading) { return reading.recorded->process.brief; };
    for (int round = 0;
         round < kMostRounds && options_.needed && std::ranges::any_of(readings_, is_brief);
         ++round) {
      std::vector<Run> runs = assemble(readings_, logs);
      if (!read_needed(runs)) return runs;
    }
    return assemble(std::move(readings_), std::move(logs));
  }

 private:
  void read_tapes() {
    std::map<std::string, std::size_t> counts;
    for (const TapeSource& tape : evidence_.tapes) {
      readings_.push_back({{SourceKind::kTape, tape.name}, &tape});
      ++counts[tape.run_id];
    }
    for_each_index(readings_.size(), [&](std::size_t index) {
      Reading& reading = readings_[index];
      TapeOptions options = in_full_;
      options.brief = options.history || counts.at(reading.tape->run_id) > kMostInFull;
      try {
        reading.recorded = reading.tape->read(options);
      } catch (const InputError&) {
        reading.error = std::current_exception();
      }
    });
    const bool none_read = std::ranges::none_of(readings_, std::not_fn(&Reading::error));
    for (const Reading& reading : readings_) {
      try {
        if (reading.error) std::rethrow_exception(reading.error);
      } catch (const InputError& unreadable) {
        if (none_read || !reading.tape->among_others) throw;
        evidence_.notes.push_back(note_on(unreadable));
      }
    }
    std::erase_if(readings_, [](const Reading& reading) { return !reading.recorded; });
  }

  // Whether there was any still to read.
  bool read_needed(const std::vector<Run>& runs) {
    std::set<Identity> wanted;
    for (const Process* process : options_.needed(runs)) {
      if (process->brief) wanted.insert(identity_of(*process));
    }
    for_each_index(readings_.size(), [&](std::size_t index) {
      Reading& reading = readings_[index];
      const Process& process = reading.recorded->process;
      if (process.brief && wanted.contains(identity_of(process))) {
        reading.recorded = reading.tape->read(in_full_);
      }
    });
    return !wanted.empty();
  }

  std::vector<std::vector<Run>> read_logs() {
    std::vector<std::string>& paths = evidence_.logs;
    // A job often leaves one of its two streams empty.
    const auto is_empty = [](const std::string& log) {
      std::error_code error;
      return std::filesystem::file_size(log, error) == 0;
    };
    if (!readings_.empty() || !std::ranges::all_of(paths, is_empty)) std::erase_if(paths, is_empty);
    std::vector<std::vector<Run>> logs;
    for (const std::string& path : paths) {
      if (path == "-") {
        logs.push_back(read_log(std::cin, "standard input", paths.size() > 1));
        continue;
      }
      std::ifstream file(path, std::ios::binary);
      if (!file) throw InputError(path, std::strerror(errno));
      logs.push_back(read_log(file, path, paths.size() > 1));
    }
    return logs;
  }

  [[nodiscard]] std::vector<Run> assemble(std::vector<Reading> readings,
                                          std::vector<std::vector<Run>> logs) const {
    std::vector<Run> runs = runs_of(std::move(readings));
    for (Run& run : runs) run.notes = evidence_.notes;
    attach_run_records(runs, evidence_.records);
    return join_logs(std::move(runs), std::move(logs));
  }

  const ReadOptions& options_;
  Symbolizer symbolizer_;
  TapeOptions in_full_;
  Evidence evidence_;
  std::vector<Reading> readings_;
};

}  // namespace

std::vector<Run> read_inputs(const std::vector<std::string>& inputs, const ReadOptions& options) {
  std::vector<Run> runs = Reader(inputs, options).read();
  if (runs.empty()) {
    throw InputError(inputs.at(0), options.only_run ? "there is no tape of run " + *options.only_run
                                                    : "this is no tape; name its directory");
  }
  return runs;
}

}  // namespace oomtape
