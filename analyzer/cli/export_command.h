// oomtape export
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/report.h"

namespace oomtape {

struct ExportOptions {
  std::vector<std::string> inputs;
  std::string format;  // pprof, perfetto or csv
  std::string output;
  ReportChoice choice;
  std::optional<int> pid;
  std::optional<int> rank;
};

// Throws where the inputs cannot be read, or the file cannot be written.
void export_command(const ExportOptions& options);

}  // namespace oomtape
