// Writes a run for another tool, one process at a time. docs/export.md describes each format.
#pragma once

#include <iosfwd>
#include <memory>
#include <span>
#include <string>

#include "analyzer/analysis/verdict.h"
#include "analyzer/model/event.h"

namespace oomtape {

struct ExportedProcess {
  const Process& judged;  // as the verdict knows it
  const Process& whole;   // with all its chunks and samples
  const EventSource& events;
};

class Exporter {
 public:
  virtual ~Exporter() = default;
  virtual void add(const ExportedProcess& process) = 0;
  // `notes` say what the export lacks.
  virtual void finish(std::span<const std::string> notes) = 0;
};

// Both arguments outlive the result.
std::unique_ptr<Exporter> csv_exporter(std::ostream& out, const Verdict& verdict);
std::unique_ptr<Exporter> perfetto_exporter(std::ostream& out, const Verdict& verdict);
std::unique_ptr<Exporter> pprof_exporter(std::ostream& out, const Verdict& verdict);

}  // namespace oomtape
