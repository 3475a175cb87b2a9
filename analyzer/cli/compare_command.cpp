#include "analyzer/cli/compare_command.h"

#include <fmt/core.h>

#include <filesystem>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/report.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/cli/log.h"
#include "analyzer/cli/page_file.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/comparison_output.h"
#include "analyzer/output/page/page.h"

namespace oomtape {
namespace {

std::vector<Run> runs_in(const std::string& input, const std::optional<std::string>& run) {
  return read_inputs({input},
                     {.only_run = run, .needed = [](auto runs) { return key_processes(runs); }});
}

// A directory that is used again holds older runs, so the newest is meant, however it ended.
const Run& newest_or(std::span<const Run> runs, const std::optional<std::string>& id) {
  return id || !is_recorded(runs.back()) ? choose_run(runs, id) : runs.back();
}

}  // namespace

bool compare_command(const CompareOptions& options, std::ostream& out) {
  std::error_code error;
  const bool one_input =
      !options.run_a && !options.run_b && std::filesystem::equivalent(options.a, options.b, error);
  PageFile page(options.html, {options.a, options.b});
  StatusLine status(std::vector{options.a, options.b});
  const std::vector<Run> in_b = runs_in(options.b, options.run_b);
  const std::vector<Run> in_a = one_input ? std::vector<Run>() : runs_in(options.a, options.run_a);
  const Run& b = one_input ? in_b.back() : newest_or(in_b, options.run_b);
  const Run& a = one_input ? in_b[saturating_sub(in_b.size(), 2)] : newest_or(in_a, options.run_a);

  const Comparison comparison = compare(a, b);
  page.write(
      status, [&](std::ostream& file) { write_html_comparison(file, comparison); },
      [&] { (options.json ? write_json_comparison : write_text_comparison)(out, comparison); });
  const Bytes more = saturating_sub(comparison.b.peak, comparison.a.peak);
  if (!options.fail_above || more <= *options.fail_above) return true;
  log_error(fmt::format("B's peak is {} above A's, and --fail-above allows {}", size_text(more),
                        size_text(*options.fail_above)));
  return false;
}

}  // namespace oomtape
