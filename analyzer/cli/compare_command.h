// oomtape compare
#pragma once

#include <iosfwd>
#include <optional>
#include <string>

#include "analyzer/model/units.h"

namespace oomtape {

struct CompareOptions {
  std::string a;
  std::string b;
  std::optional<std::string> run_a;
  std::optional<std::string> run_b;
  std::optional<Bytes> fail_above;
  bool json = false;
  std::optional<std::string> html;  // as for a report
};

// False if B's peak exceeds A's by more than `fail_above`. Throws where they cannot be compared.
bool compare_command(const CompareOptions& options, std::ostream& out);

}  // namespace oomtape
