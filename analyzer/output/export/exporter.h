// Writes a run for another tool, one process at a time. docs/export.md describes each format.
#pragma once

#include <iosfwd>
#include <memory>
#include <span>
#include <string>

#include "analyzer/analysis/verdict.h"
#include "analyzer/model/played_process.h"

namespace oomtape {

class Exporter {
 public:
  virtual ~Exporter() = default;
  // Several threads call this, so it awaits its turn before it writes.
  virtual void add(const PlayedProcess& process) = 0;
  // `notes` say what the export lacks.
  virtual void finish(std::span<const std::string> notes) = 0;
};

// Both arguments outlive the result.
std::unique_ptr<Exporter> csv_exporter(std::ostream& out, const Verdict& verdict);
std::unique_ptr<Exporter> perfetto_exporter(std::ostream& out, const Verdict& verdict);
std::unique_ptr<Exporter> pprof_exporter(std::ostream& out, const Verdict& verdict);

}  // namespace oomtape
