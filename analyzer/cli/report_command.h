// oomtape report
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "analyzer/analysis/report.h"

namespace oomtape {

struct ReportOptions {
  std::vector<std::string> inputs;
  ReportChoice choice;
  bool json = false;
  std::optional<std::string> html;  // a file to write too, or "-" to write instead

  // False if the text names no grouping.
  bool set_grouping(const std::string& text);
};

// Throws where the inputs cannot be analysed.
void report_command(const ReportOptions& options, std::ostream& out);

// Writes the text report of one run if memory ran out in it, and returns whether it did.
bool report_if_out_of_memory(const Run& run, std::ostream& out);

}  // namespace oomtape
