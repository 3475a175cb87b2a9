// What a log has said so far, sorted into runs and processes. Dialects report to it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/input/log/line.h"
#include "analyzer/input/log/run_log.h"

namespace oomtape::logs {

class Transcript {
 public:
  explicit Transcript(LineNumber first_line);

  // Makes `line`, which must outlive the calls that it leads to, the current one.
  void turn_to(const Line& line, bool after_gap);
  [[nodiscard]] const Line& line() const { return *line_; }
  [[nodiscard]] RunLog& run() { return runs_.back(); }
  // The writer of the current line. Any call below may start a new run, and so change it.
  [[nodiscard]] ProcessLog& writer() { return *writer_; }
  // The process with this tag, added if new.
  ProcessLog& process(const Tag& tag);
  // The process known to have this pid on this host, if any.
  ProcessLog* with_pid(int pid, const std::string& host);

  // Records a mention of a refusal, and returns all that is known of that refusal.
  Refusal& refused(Refusal mention);
  // The current line ends the message of a refusal, and says that the framework got by.
  void tolerate_last_refusal();
  // Records a crash that the process reports itself, and returns whose it is.
  ProcessLog& crashed(Crash crash, std::optional<int> pid, const std::string& host);
  // Records a crash that its parent reports, unless the process has done so.
  void saw_crash(int signal, const Tag& victim);
  void ended(Ending ending);
  // A line of a start-up. Some are printed `once` in a process's life, others for each session.
  void starting(bool once);
  // The current line shows the job at work.
  void progressed();
  void start_run();
  void note(const std::string& text);

  // Oldest first; at least one.
  std::vector<Run> finish(const std::string& name, LineNumber last_line) &&;

 private:
  bool belongs_to_another_run(const Refusal& mention);
  void attach_traceback(Refusal& refusal);

  std::deque<RunLog> runs_;
  std::uint64_t runs_left_out_ = 0;
  const Line* line_ = nullptr;
  ProcessLog* writer_ = nullptr;
  std::uint64_t gaps_ = 0;
};

}  // namespace oomtape::logs
