#include "analyzer/output/checks_output.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "analyzer/analysis/wording.h"
#include "analyzer/output/json_object.h"
#include "analyzer/output/terminal.h"

namespace oomtape {
namespace {

using Result = Check::Result;

// By Result.
constexpr std::array kResults{"ok", "skipped", "warning", "failed"};
constexpr std::array kTones{Tone::kGood, Tone::kPlain, Tone::kWarning, Tone::kBad};

std::string names_with(const Checks& checks, Result result) {
  std::vector<std::string> names;
  for (const Check& check : checks) {
    if (check.result == result && std::ranges::count(names, check.name) == 0) {
      names.push_back(check.name);
    }
  }
  return joined(names, ", ");
}

// Null where nothing failed, but no allocation could be tried.
std::optional<bool> works(const Checks& checks) {
  if (has_failed(checks)) return false;
  const auto hooks = std::ranges::find(checks, "hooks", &Check::name);
  return hooks != checks.end() && hooks->result == Result::kOk ? std::optional(true) : std::nullopt;
}

std::string summary_of(const Checks& checks) {
  if (has_failed(checks)) {
    return "Recording will not work here as it should. Fix: " +
           names_with(checks, Result::kFailed) + ".";
  }
  const std::string warned = names_with(checks, Result::kWarning);
  return (works(checks) ? "Recording works here."
                        : "Nothing failed, but no allocation was tried on a GPU.") +
         (warned.empty() ? "" : " Look at: " + warned + ".");
}

}  // namespace

bool has_failed(const Checks& checks) {
  return std::ranges::count(checks, Result::kFailed, &Check::result) != 0;
}

void write_text_checks(std::ostream& out, const Checks& checks) {
  Page page(out);
  page.paragraph(summary_of(checks), has_failed(checks) ? Tone::kBad
                                     : works(checks)    ? Tone::kGood
                                                        : Tone::kWarning);
  page.line("");
  for (const Check& check : checks) {
    const auto result = static_cast<std::size_t>(check.result);
    page.label(kResults[result], kTones[result]);
    page.text(check.name + ": " + check.finding, 2);
    if (!check.remedy.empty()) page.text("  " + check.remedy, 2);
  }
}

void write_json_checks(std::ostream& out, const Checks& checks, const std::string& shim) {
  const auto check_json = [](const Check& check) {
    return Object()
        .set("name", check.name)
        .set("result", kResults[static_cast<std::size_t>(check.result)])
        .set("finding", check.finding)
        .set("remedy", check.remedy)
        .done();
  };
  const Json json = Object()
                        .set("works", works(checks))
                        .set("summary", summary_of(checks))
                        .set("shim", shim)
                        .put("checks", array_of(checks, check_json))
                        .done();
  out << json_text(json) << '\n';
}

}  // namespace oomtape
