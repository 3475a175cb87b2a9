#include "analyzer/cli/report_command.h"

#include <map>

#include "analyzer/cli/page_file.h"
#include "analyzer/input/inputs.h"
#include "analyzer/input/playback.h"
#include "analyzer/output/json_report.h"
#include "analyzer/output/page/page.h"
#include "analyzer/output/text_report.h"

namespace oomtape {
namespace {

void write_page(std::ostream& out, const Report& report, const ReportOptions& options) {
  const std::optional<Focus> focus = focus_of(report, options.choice.by);
  std::optional<Timeline> timeline;
  if (focus) {
    play_back(options.inputs, *report.verdict.run, {focus->process},
              [&](const PlayedProcess& played) {
                timeline = timeline_of(report, *focus, played.whole, played.events);
              });
  }
  write_html_report(out, report, focus, timeline);
}

}  // namespace

bool ReportOptions::set_grouping(const std::string& text) {
  static const std::map<std::string, Grouping> groupings{{"op", Grouping::kOp},
                                                         {"scope", Grouping::kScope},
                                                         {"line", Grouping::kLine},
                                                         {"function", Grouping::kFunction}};
  const auto found = groupings.find(text);
  if (found != groupings.end()) choice.by = found->second;
  return found != groupings.end();
}

void report_command(const ReportOptions& options, std::ostream& out) {
  const auto needed = [&](std::span<const Run> runs) {
    return key_processes(runs, options.choice.failure);
  };
  PageFile page(options.html, options.inputs);
  StatusLine status(options.inputs);
  const std::vector<Run> runs =
      read_inputs(options.inputs, {.only_run = options.choice.run, .needed = needed});
  const Report report = make_report(runs, options.choice);
  page.write(
      status, [&](std::ostream& file) { write_page(file, report, options); },
      [&] { (options.json ? write_json_report : write_text_report)(out, report); });
}

bool report_if_out_of_memory(const Run& run, std::ostream& out) {
  const Report report = make_report({&run, 1});
  if (report.verdict.ran_out_of_memory()) write_text_report(out, report);
  return report.verdict.ran_out_of_memory();
}

}  // namespace oomtape
