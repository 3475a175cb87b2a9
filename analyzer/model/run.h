// A run is one launch of a job. Every kind of input fills this one model, with facts only.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/model/failure.h"

namespace oomtape {

// The signal that ended a process: the original one, where a handler raised it again.
struct Crash {
  int signal = 0;
  std::optional<Address> fault_address;  // only for a fault, never a sender's pid
  std::optional<int> sender;             // the pid behind a signal that was sent
  std::optional<int> thread;
  std::optional<Time> time;
  bool stack_overflow = false;
  Stack stack;
  std::optional<LineNumber> line;
};

enum class Fate {
  kUnknown,  // a log, or a tape whose process may still be running on another host
  kRunning,
  kExited,    // with `exit_code`, where that is known
  kCrashed,   // see `crash`; also for SIGTERM, SIGKILL and the like
  kVanished,  // the process is gone and its tape just stops, as after a SIGKILL
};

inline const char* name_of(Fate fate) {
  static constexpr const char* kNames[] = {"unknown", "running", "exited", "crashed", "vanished"};
  return kNames[static_cast<int>(fate)];
}

struct Framework {
  std::string name;     // tensorflow, jax, torch or cupy
  std::string version;  // empty where unknown
  // Where a log's dialect shows no more than this: TensorFlow 1 or 2.
  std::optional<int> major;
};

struct Process {
  std::optional<int> pid;
  std::optional<int> parent_pid;
  std::string host;
  std::optional<int> rank;
  std::optional<int> local_rank;
  std::optional<int> world_size;
  std::vector<std::string> command;
  std::map<std::string, std::string> environment;  // memory, device and rank variables only
  std::optional<Framework> framework;
  std::optional<Time> started;
  std::optional<Time> last_seen;
  std::optional<Duration> clock_error;  // the most that its host's clock was off by

  std::vector<Pool> pools;
  std::vector<Device> devices;
  std::vector<Failure> failures;         // oldest first
  std::vector<HostSample> host_samples;  // oldest first

  Fate fate = Fate::kUnknown;
  std::optional<int> exit_code;
  std::optional<Crash> crash;
  // A request to stop (SIGTERM, SIGINT, SIGHUP, SIGXCPU) that the process caught or ignored.
  std::optional<Crash> asked_to_stop;

  // One of many, read for its totals, refusals and end. It has no trace, few samples, no chunks in
  // a framework's pool, and no sites for the others.
  bool brief = false;
  // False when anything that the pools' figures need was lost; `notes` then says what.
  bool complete = true;
  std::vector<std::string> notes;
};

// What something outside the job's processes said about its end.
struct Ending {
  enum class Reason {
    kHostMemory,
    kTimeLimit,
    kCancelled,
    kKilled,  // SIGKILL, and nobody said why
    kError,   // an error that is not about memory, in `text`
    kExited,  // with `exit_code`
  };
  Reason reason = Reason::kExited;
  // Who says so, as a report would name it: "the kernel", "Slurm", "the shell", "oomtape run".
  std::string witness;
  std::string text;
  std::optional<int> pid;
  std::optional<int> exit_code;
  std::optional<Time> time;
  std::optional<LineNumber> line;
  std::optional<Figure> limit;  // of host memory
  std::optional<Figure> used;
  std::vector<Resident> residents;
};

enum class SourceKind { kTape, kCore, kLog };

struct Source {
  SourceKind kind = SourceKind::kTape;
  std::string path;
};

struct Run {
  std::string id;  // the runs of a log are numbered from 1
  std::vector<Source> sources;
  std::vector<std::string> command;
  std::optional<Time> started;
  std::optional<LineNumber> first_line;
  std::optional<LineNumber> last_line;
  std::vector<Process> processes;
  std::vector<Ending> endings;  // in the order seen
  // How far the cgroup's count of kills for memory rose, where `oomtape run` could watch it.
  std::optional<std::uint64_t> memory_kills;
  std::vector<std::string> notes;
};

}  // namespace oomtape
