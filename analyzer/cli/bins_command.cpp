#include "analyzer/cli/bins_command.h"

#include <cstdlib>

#include "analyzer/analysis/report.h"
#include "analyzer/cli/log.h"
#include "analyzer/cli/status_line.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/bins_text.h"

namespace oomtape {
namespace {

// Thirty years, which keeps the sum with any start time in range.
constexpr double kLatestSecond = 1e9;

}  // namespace

bool BinsOptions::set_instant(const std::string& text) {
  if (text == "failure") {
    choice.instant = Instant::kFailure;
  } else if (text == "peak") {
    choice.instant = Instant::kPeak;
  } else if (text == "end") {
    choice.instant = Instant::kEnd;
  } else {
    char* end = nullptr;
    const double seconds = std::strtod(text.c_str(), &end);
    if (text.empty() || *end != '\0' || !(seconds >= 0 && seconds <= kLatestSecond)) return false;
    choice.instant = Instant::kSought;
    seek = std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
  }
  return true;
}

void bins_command(const BinsOptions& options, std::ostream& out) {
  const auto needed = [&](std::span<const Run> runs) {
    return std::vector{choose_snapshot(choose_run(runs, options.run), options.choice).process};
  };
  StatusLine status(std::vector{options.input});
  const std::vector<Run> runs = read_inputs(
      {options.input},
      {.seek = options.seek, .only_run = options.run, .symbols = false, .needed = needed});
  const Run& run = choose_run(runs, options.run);
  const Snapshot snapshot = choose_snapshot(run, options.choice);
  status.end();
  log_info(snapshot.description + (runs.size() > 1 ? ", in run " + run.id : ""));
  if (!snapshot.state->whole) {
    log_warning(
        "partial: the chunk list was cut, so chunks are missing, and a bin is a lower bound unless "
        "the dump has its line");
  }
  write_bins(out, *snapshot.state);
  if (options.chunks) write_chunks(out, *snapshot.state);
}

}  // namespace oomtape
