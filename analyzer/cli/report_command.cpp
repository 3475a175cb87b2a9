#include "analyzer/cli/report_command.h"

#include <map>

#include "analyzer/cli/status_line.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/json_report.h"
#include "analyzer/output/text_report.h"

namespace oomtape {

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
  StatusLine status(options.inputs);
  const std::vector<Run> runs =
      read_inputs(options.inputs, {.only_run = options.choice.run, .needed = needed});
  const Report report = make_report(runs, options.choice);
  status.end();
  (options.json ? write_json_report : write_text_report)(out, report);
}

bool report_if_out_of_memory(const Run& run, std::ostream& out) {
  const Report report = make_report({&run, 1});
  if (report.verdict.ran_out_of_memory()) write_text_report(out, report);
  return report.verdict.ran_out_of_memory();
}

}  // namespace oomtape
