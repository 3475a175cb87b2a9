#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "analyzer/analysis/compare/summary.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/output/comparison_output.h"
#include "analyzer/output/phrases.h"
#include "analyzer/output/terminal.h"
#include "analyzer/output/timeline_chart.h"

namespace oomtape {
namespace {

constexpr std::size_t kRows = 5;
constexpr std::size_t kNoteRows = 4;
constexpr std::size_t kSizesWidth = 36;

void write_rows(Page& page, const char* label, std::vector<Difference> differences, Bytes noise,
                bool (*belongs)(const Difference&)) {
  std::erase_if(differences, std::not_fn(belongs));
  page.section(label);
  Difference rest;
  std::size_t shown = 0;
  for (const Difference& it : differences) {
    if (shown == kRows || distance(it.a, it.b) <= noise) {
      rest.a += it.a;
      rest.b += it.b;
      continue;
    }
    const char* refused = refusal_remark(it);
    page.row(fmt::format(
        "{:>10}  {:>9} -> {:<9} {}{}", change_text(it.a, it.b), size_text(it.a), size_text(it.b),
        shortened(it.name, saturating_sub(page.room(), kSizesWidth + std::strlen(refused))),
        refused));
    ++shown;
  }
  if (distance(rest.a, rest.b) <= noise) return;
  page.row(fmt::format("{:>10}  {:>9} -> {:<9} {}", change_text(rest.a, rest.b), size_text(rest.a),
                       size_text(rest.b), count_text(differences.size() - shown, "other")));
}

}  // namespace

void write_text_comparison(std::ostream& out, const Comparison& comparison) {
  Page page(out);
  page.paragraph(comparison.summary);
  if (comparison.timelines) {
    page.section("Timeline");
    page.text(parting_text(comparison));
    for (const std::string& line : timeline_chart(*comparison.timelines, page.room()))
      page.row(line);
  }
  // The peaks of equal runs can fall on different ops, which is no news.
  std::vector<Difference> differences = comparison.differences;
  if (comparison.equal) std::erase_if(differences, std::mem_fn(&Difference::known_to_both));
  // Crumbs that add up to something are still worth a row.
  const Bytes noise = comparison.equal ? comparison.noise : comparison.noise / 4;
  write_rows(page, "New", differences, noise, [](const Difference& it) { return it.a == 0; });
  write_rows(page, "Changed", differences, noise,
             [](const Difference& it) { return it.a != 0 && it.b != 0; });
  write_rows(page, "Gone", differences, noise, [](const Difference& it) { return it.b == 0; });
  write_rows(page, "Pinned", comparison.pinned_differences, kMiB,
             [](const Difference&) { return true; });
  page.section("Runs");
  page.text("A: " + side_text(comparison.a), 3);
  page.text("B: " + side_text(comparison.b), 3);
  page.section("Notes");
  page.list(comparison.notes, kNoteRows, ", in --json");
}

}  // namespace oomtape
