#include <algorithm>
#include <sstream>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/growth_text.h"
#include "analyzer/analysis/refusal_text.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/output/page/document.h"
#include "analyzer/output/page/figures.h"
#include "analyzer/output/page/page.h"
#include "analyzer/output/phrases.h"
#include "analyzer/output/text_report.h"

namespace oomtape {
namespace {

constexpr std::size_t kItemsPerSentence = 100;
constexpr std::size_t kLongestText = 100'000;

Json request_json(const Diagnosis& diagnosis) {
  const Failure& failure = *diagnosis.refusal.failure;
  const Budget& budget = diagnosis.budget;
  const Site& site = site_of(failure.site);
  // The driver has no holes: what it can still give is what the device has free.
  const bool framework = is_framework(failure.pool);
  return Object()
      .set("bytes", budget.request.stated)
      .set("op", page_name(site.op))
      .set("tensor", page_name(tensor_text(site)))
      .put("stack", stack_json(site.stack))
      .set("in_use", budget.in_use.stated)
      .set("limit", budget.limit.stated)
      .set("free", (framework ? budget.idle : budget.device_free).stated)
      .set("free_name", framework ? "Free in the pool" : "Free on the device")
      .set("largest_free", framework ? budget.largest_free.stated : std::nullopt)
      .done();
}

Json crash_json(const Death& death) {
  return Object()
      .set("what", page_name(death.what))
      .set("reason", page_sentence(death.reason))
      .put("stack", stack_json(death.crash.stack))
      .done();
}

Json holders_json(Holders holders, std::size_t most) {
  if (holders.size() > most) {
    Holder rest{.name = count_text(holders.size() - most, "smaller holder")};
    for (const Holder& holder : std::span(holders).subspan(most)) rest.absorb(holder);
    holders.resize(most);
    holders.push_back(rest);
  }
  return array_of(holders, [](const Holder& holder) {
    return Object()
        .set("name", page_name(holder.name))
        .set("bytes", holder.bytes)
        .set("count", holder.count)
        .set("tensor", page_name(holder.tensor))
        .set("line", page_name(holder.line))
        .set("age", holder.ages ? age_text(*holder.ages, holder.bytes) : "")
        .done();
  });
}

std::vector<std::string> facts_of(const Run& run) {
  std::vector<std::string> facts{"run " + run.id};
  if (run.started) facts.push_back(time_text(*run.started) + (is_recorded(run) ? " UTC" : ""));
  if (!is_recorded(run)) facts.emplace_back("from a console log");
  if (!run.command.empty()) facts.push_back(joined(run.command, " "));
  return facts;
}

Json advice_json(const Advice& advice) {
  return Json::array({page_sentence(advice.change), page_sentence(advice.evidence)});
}

}  // namespace

void write_html_report(std::ostream& out, const Report& report, const std::optional<Focus>& focus,
                       const std::optional<Timeline>& timeline) {
  const Verdict& verdict = report.verdict;
  std::ostringstream text;
  write_text_report(text, report);
  const PoolState* state = focus ? focus->state : nullptr;
  const bool has_chunks = state != nullptr && !state->chunks.empty();
  const bool refused = verdict.failure && verdict.cause != Cause::kHostMemory;
  write_document(out, [&](std::size_t most) {
    const std::size_t sentences = most / kItemsPerSentence + 1;
    const std::span advice =
        std::span(report.advice).first(std::min(report.advice.size(), sentences));
    return Object()
        .set("kind", "report")
        .set("title", headline_of(report))
        .set("bad", tone_of(report) == Tone::kBad)
        .set("warning", tone_of(report) == Tone::kWarning)
        .put("facts", array_of(facts_of(*verdict.run), page_name))
        .set("summary", page_sentence(report.summary))
        .put("details", sentences_json(report.details, sentences))
        .put("advice", array_of(advice, advice_json))
        .set("useless", page_sentence(joined(report.useless, ", ")))
        .put("notes", sentences_json(report.notes, sentences))
        .put("request", refused ? request_json(*verdict.failure) : Json())
        .put("crash", verdict.death && !verdict.kill ? crash_json(*verdict.death) : Json())
        .set("recorded", is_recorded(*verdict.run))
        .set("pool", focus ? page_name(focus->name) : "")
        .set("when", std::string(focus ? focus->when() : ""))
        .set("steps", report.course ? capitalized(course_text(*report.course)) : "")
        .put("timeline", timeline ? timeline_json(*timeline, *focus) : Json())
        .put("ranks", ranks_json(report, most))
        .put("map", has_chunks ? map_json(*focus, most) : Json())
        .put("bins", state != nullptr && is_framework(state->pool) ? bins_json(*state) : Json())
        .put("flame", has_chunks ? flame_json(*focus, most) : Json())
        .set("holders_of", page_name(report.holders_of))
        .put("holders", holders_json(report.holders, most))
        .set("text", text.str().substr(0, kLongestText))
        .done();
  });
}

}  // namespace oomtape
