// What `top` prints.
#pragma once

#include <iosfwd>
#include <optional>

#include "analyzer/analysis/vitals.h"

namespace oomtape {

// For a screen that is drawn again and again.
struct Viewport {
  std::size_t rows = 0;
  std::size_t selected = 0;  // in the table's order; beyond its end means the last
};

// In the table's order: by rank for a few, else the most worrying first.
std::vector<std::size_t> table_order(const Overview& overview);

// Without a viewport it has every process, and the holders of the most worrying.
void write_text_overview(std::ostream& out, const Overview& overview,
                         std::optional<Viewport> viewport = std::nullopt);
// On one line, or else indented.
void write_json_overview(std::ostream& out, const Overview& overview, bool one_line);

}  // namespace oomtape
