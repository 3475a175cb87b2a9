// What a log has said so far of one run.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/input/log/process_log.h"

namespace oomtape::logs {

// The kernel's account of a kill, which takes many lines.
struct KernelReport {
  Ending ending;
  std::size_t rss_column = 0;  // of the task table
  std::size_t columns = 0;
  std::vector<Resident> tasks;  // the largest, in pages
};

struct RunLog {
  // Only the first and the latest are kept, and kills for memory before others.
  void add(Ending ending);
  // `writer` has shown the job at work, on that line.
  void progressed(const ProcessLog& writer, LineNumber line);
  // Drops the processes of which nothing is known, to save room.
  void close();
  // `chunk_budget` is how many chunks may still be kept.
  std::vector<Process> finish_processes(std::size_t& chunk_budget);

  std::vector<std::unique_ptr<ProcessLog>> processes;  // in the order first seen
  std::map<std::string, ProcessLog*> by_tag;
  std::vector<Ending> endings;
  std::vector<std::string> notes;
  std::optional<Time> started;
  LineNumber first_line = 1;
  // A launcher, a shell or a scheduler has said that the job is over.
  bool over = false;
  int steps_since_over = 0;
  bool awaits_progress = false;
  // LSF's summary came first, so the next one starts another run.
  bool summary_first = false;
  bool gpu_faulted = false;
  KernelReport kernel;
};

// Other ranks, and output that was buffered, can show a step or two after a process has died.
inline constexpr int kStepsThatDisproveDeath = 3;

bool has_facts(ProcessLog& log);

}  // namespace oomtape::logs
