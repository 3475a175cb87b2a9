// What `doctor` prints.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace oomtape {

struct Check {
  enum class Result {
    kOk,
    kSkipped,
    kWarning,  // recording works, with less or at a risk
    kFailed,
  };
  std::string name;
  Result result = Result::kOk;
  std::string finding;
  std::string remedy;
};

using Checks = std::vector<Check>;

bool has_failed(const Checks& checks);

void write_text_checks(std::ostream& out, const Checks& checks);
// `shim` is its path, or empty.
void write_json_checks(std::ostream& out, const Checks& checks, const std::string& shim);

}  // namespace oomtape
