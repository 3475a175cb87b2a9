#include "analyzer/output/text_lists.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/refusal_text.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/model/log_line.h"

namespace oomtape {
namespace {

constexpr std::size_t kFailureRows = 4;

std::string failure_row(const FailureGroup& group, bool name_process) {
  std::string number;
  std::string size =
      group.largest_request ? "up to " + size_text(*group.largest_request) : "a request";
  if (group.first) {
    const Refusal& refusal = group.first->refusal;
    number = fmt::format(
        "#{}{} ", refusal.number,
        group.latest_number > refusal.number ? fmt::format("..#{}", group.latest_number) : "");
    size = request_text(*refusal.failure) + line_text(refusal.failure->line);
  }
  const std::string site = site_name(site_of(group.site));
  return fmt::format("{}{}{}: {} from {}{}{}", number, name_of(group.outcome),
                     times_text(group.count), size, pool_text(group.pool),
                     name_process ? " in " + process_text(*group.process) : "",
                     site.empty() ? "" : ", " + site);
}

std::string run_text(const Run& run) {
  if (run.first_line && run.last_line) {
    return fmt::format("{} (lines {}-{})", run.id, *number_of(run.first_line),
                       *number_of(run.last_line));
  }
  return run.id + (run.started ? " (" + time_text(*run.started) + " UTC)" : "");
}

}  // namespace

void write_other_failures(Page& page, const Report& report) {
  const Verdict& verdict = report.verdict;
  std::vector<const FailureGroup*> groups;
  for (const FailureGroup& group : report.failures) {
    const bool is_shown = verdict.failure && group.count == 1 &&
                          group.latest_number == verdict.failure->refusal.number;
    // The ranks' rows have their fatal refusals.
    const bool in_rows = !report.ranks.empty() && group.outcome == Outcome::kFatal &&
                         group.process->rank && verdict.failure &&
                         group.process != verdict.failure->refusal.process;
    if (!is_shown && !in_rows) groups.push_back(&group);
  }
  if (groups.empty()) return;
  std::ranges::stable_sort(groups, std::ranges::greater{}, &FailureGroup::outcome);
  std::uint64_t total = 0;
  for (const FailureGroup& group : report.failures) total += group.count;
  page.section("Refusals");
  page.row(fmt::format("{} in all; --failure N diagnoses #N", number_text(total)));
  const std::size_t shown = std::min(groups.size(), kFailureRows);
  for (const FailureGroup* group : std::span(groups).first(shown)) {
    page.row(failure_row(*group, verdict.run->processes.size() > 1));
  }
  if (shown < groups.size())
    page.row(count_text(groups.size() - shown, "more kind") + ", in --json");
}

void write_runs(Page& page, const Report& report) {
  if (report.other_runs.empty()) return;
  page.section("Runs");
  page.text(fmt::format("This is run {}, of {}; --run ID shows another.",
                        run_text(*report.verdict.run), number_text(report.other_runs.size() + 1)));
  const bool from_log = !is_recorded(*report.verdict.run);
  for (const OtherRun& other : report.other_runs) {
    const std::string row = fmt::format("{}{} {}: {}", other.later ? "later, " : "",
                                        run_text(*other.run), name_of(other.cause), other.gist);
    // How a log's later runs ended is part of the answer, so it is never shortened.
    if (from_log && other.later) {
      page.text(row, 2);
    } else {
      page.row(row);
    }
  }
}

}  // namespace oomtape
