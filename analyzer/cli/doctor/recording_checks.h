// The checks that record a small job, and read what its tape has. So what fits a framework is the
// shim's own answer.
#pragma once

#include <optional>
#include <string>

#include "analyzer/cli/doctor/laboratory.h"
#include "analyzer/cli/status_line.h"
#include "analyzer/output/checks_output.h"

namespace oomtape {

class RecordingChecks {
 public:
  // `other_preloads` is LD_PRELOAD without the shim.
  RecordingChecks(Laboratory& laboratory, StatusLine& status, Checks& checks,
                  std::string other_preloads)
      : laboratory_(laboratory),
        status_(status),
        checks_(checks),
        other_preloads_(std::move(other_preloads)) {}

  // Adds driver, hooks and stacks.
  void try_driver(std::optional<int> device);
  // Adds python, and each framework that it has. `python` may be empty.
  void try_frameworks(const std::string& python);

  // Of the tapes that were made.
  [[nodiscard]] std::optional<Bytes> ring_limit() const { return ring_limit_; }

 private:
  struct Framework;

  void check_allocation(const Experiment& experiment);
  void try_framework(const std::string& python, const Framework& framework);
  // Adds a warning for each thing that the shim said, unless it has said it before.
  void add_notes(const std::string& name, const Experiment& experiment);

  Laboratory& laboratory_;
  StatusLine& status_;
  Checks& checks_;
  std::string other_preloads_;
  std::optional<int> device_;  // on which an allocation has worked
  std::optional<Bytes> ring_limit_;
};

}  // namespace oomtape
