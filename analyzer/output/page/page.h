// Reports and comparisons as one HTML file that needs nothing else. docs/page.md describes it.
#pragma once

#include <iosfwd>

#include "analyzer/analysis/compare/comparison.h"
#include "analyzer/analysis/picture/timeline.h"

namespace oomtape {

// `focus` and `timeline` are absent where the evidence has none.
void write_html_report(std::ostream& out, const Report& report, const std::optional<Focus>& focus,
                       const std::optional<Timeline>& timeline);
void write_html_comparison(std::ostream& out, const Comparison& comparison);

}  // namespace oomtape
