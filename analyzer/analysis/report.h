// All that `report` has to say, ready to be formatted. It points into the runs that it is about.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzer/analysis/advice.h"
#include "analyzer/analysis/device_account.h"
#include "analyzer/analysis/failure_list.h"
#include "analyzer/analysis/headroom.h"
#include "analyzer/analysis/holders.h"
#include "analyzer/analysis/hosts.h"
#include "analyzer/analysis/phases.h"
#include "analyzer/analysis/rank_flags.h"
#include "analyzer/analysis/spike.h"
#include "analyzer/analysis/verdict.h"

namespace oomtape {

struct OtherRun {
  const Run* run = nullptr;
  Cause cause = Cause::kNone;
  std::string gist;
  bool later = false;  // than the one reported
};

// What keeps a fragmented pool from having a piece for the request.
struct WedgeHolders {
  Holders holders;
  Bytes piece = 0;  // that would be free without them
};

struct Report {
  Verdict verdict;
  std::string summary;
  std::vector<std::string> details;
  std::optional<Growth> growth;  // also where memory did not run out
  std::optional<Course> course;
  std::optional<Spike> spike;
  std::optional<WedgeHolders> wedges;
  Holders holders;
  std::string holders_of;  // which memory, and when
  std::optional<DeviceAccount> device;
  std::vector<Headroom> headroom;  // only where memory did not run out
  std::vector<Rank> ranks;
  std::vector<RankFlag> rank_flags;
  std::vector<HostTotal> hosts;
  std::optional<Clocks> clocks;
  std::vector<Advice> advice;
  std::vector<std::string> useless;  // popular remedies that a replay does not support
  std::vector<FailureGroup> failures;
  std::vector<std::string> notes;
  std::vector<OtherRun> other_runs;  // oldest first

  // The failure came in a step like the whole ones before it, which show what the rest of it needs.
  [[nodiscard]] bool fails_in_usual_step() const {
    return course && course->phases.back().kind == Phase::Kind::kSteady && !spike;
  }
};

struct ReportChoice {
  std::optional<std::string> run;
  std::optional<std::size_t> failure;
  std::optional<Grouping> by;
};

// The run of that id; else the newest that ran out of memory; else the newest. `runs` is oldest
// first and not empty. Throws NotFound.
const Run& choose_run(std::span<const Run> runs, const std::optional<std::string>& id);

// The part of a report that says what happened: the verdict, the steps, and who held the memory.
Report findings_of(const Run& run, const ReportChoice& choice);

Report make_report(std::span<const Run> runs, const ReportChoice& choice = {});

}  // namespace oomtape
