#include "analyzer/cli/whatif_command.h"

#include <re2/re2.h>

#include "analyzer/cli/status_line.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/what_if_output.h"

namespace oomtape {

bool WhatIfOptions::set_batch(const std::string& text) {
  static const RE2 sizes(R"(([1-9]\d{0,11}):([1-9]\d{0,11}))");
  auto& [recorded, other] = changes.batch.emplace();
  return RE2::FullMatch(text, sizes, &recorded, &other);
}

void whatif_command(const WhatIfOptions& options, std::ostream& out) {
  const ReportChoice& choice = options.choice;
  const auto needed = [&](std::span<const Run> runs) {
    const Verdict verdict = judge(choose_run(runs, choice.run), choice.failure);
    std::vector<const Process*> processes{verdict.failure ? verdict.failure->refusal.process
                                                          : heaviest_process(*verdict.run)};
    std::erase(processes, nullptr);
    return processes;
  };
  StatusLine status(options.inputs);
  const std::vector<Run> runs =
      read_inputs(options.inputs, {.only_run = choice.run, .history = true, .needed = needed});
  const Report report = findings_of(choose_run(runs, choice.run), choice);
  const WhatIf answer = what_if(report, options.changes, [&](auto text) { status.show(text); });
  status.end();
  (options.json ? write_json_what_if : write_text_what_if)(out, answer);
}

}  // namespace oomtape
