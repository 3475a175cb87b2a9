#include <algorithm>
#include <sstream>

#include "analyzer/analysis/compare/summary.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/output/comparison_output.h"
#include "analyzer/output/page/document.h"
#include "analyzer/output/page/page.h"
#include "analyzer/output/phrases.h"

namespace oomtape {
namespace {

constexpr std::size_t kMostNotes = 40;

// Each run of neighbours becomes one stretch, with the highest of their peaks.
Json stretches_json(std::span<const Stretch> stretches, std::size_t most) {
  const std::size_t run = stretches.size() / most + 1;
  Json rows = Json::array();
  for (std::size_t i = 0; i < stretches.size(); i += run) {
    const auto neighbours = stretches.subspan(i, std::min(run, stretches.size() - i));
    rows.push_back(Json::array({neighbours.front().from, neighbours.back().to,
                                std::ranges::max(neighbours, {}, &Stretch::peak).peak}));
  }
  return rows;
}

Json side_json(const Side& side, const Curve* curve, std::size_t most) {
  return Object()
      .set("text", page_sentence(side_text(side)))
      .set("bytes", side.bytes)
      .set("refused", side.subject.footprint.refused())
      .set("limit", side.limit)
      .put("stretches", curve != nullptr ? stretches_json(curve->stretches, most) : Json())
      .set("after", curve != nullptr ? curve->after : std::nullopt)
      .done();
}

Json differences_json(std::vector<Difference> differences, std::size_t most) {
  if (differences.size() > most) {
    Difference rest{count_text(differences.size() - most, "smaller difference")};
    for (const Difference& it : std::span(differences).subspan(most)) {
      rest.a += it.a;
      rest.b += it.b;
    }
    differences.resize(most);
    differences.push_back(rest);
  }
  return array_of(differences, [](const Difference& it) {
    return Object()
        .set("name", page_name(it.name) + refusal_remark(it))
        .set("a", it.a)
        .set("b", it.b)
        .done();
  });
}

}  // namespace

void write_html_comparison(std::ostream& out, const Comparison& comparison) {
  std::ostringstream text;
  write_text_comparison(text, comparison);
  const auto& timelines = comparison.timelines;
  const auto curve = [&](std::size_t side) {
    return timelines ? &timelines->curves[side] : nullptr;
  };
  write_document(out, [&](std::size_t most) {
    return Object()
        .set("kind", "comparison")
        .set("title", comparison.equal
                          ? "The two runs need the same memory"
                          : "B against A: " + change_text(comparison.a.bytes, comparison.b.bytes))
        .set("summary", page_sentence(comparison.summary))
        .put("notes", sentences_json(comparison.notes, kMostNotes))
        .put("a", side_json(comparison.a, curve(0), most))
        .put("b", side_json(comparison.b, curve(1), most))
        .set("requests_per_position", timelines ? timelines->requests_per_position : std::nullopt)
        .set("parting", comparison.parting ? comparison.parting->position : std::nullopt)
        .set("parting_text", timelines ? parting_text(comparison) : "")
        .put("differences", differences_json(comparison.differences, most))
        .put("pinned_differences", differences_json(comparison.pinned_differences, most))
        .set("text", text.str())
        .done();
  });
}

}  // namespace oomtape
