// Reads a tape into the model. docs/tape-format.md describes the format.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/input/symbols/symbolizer.h"
#include "analyzer/model/event.h"
#include "analyzer/model/run.h"

namespace oomtape {

// Of one that has to be held in memory, from a core dump or a pack.
inline constexpr Bytes kLargestTape = 16 * kGiB;

struct TapeOptions {
  Symbolizer* symbolizer = nullptr;  // without one, frames have only a module and an offset
  std::optional<Duration> seek;      // for Pool::sought
  bool brief = false;                // see Process::brief
  bool history = false;              // for Pool::history
  bool traces = true;                // for Pool::trace, which is most of the work
  // Called while the tape is open. Give it only where the bytes no longer change.
  std::function<void(const Process&, const EventSource&)> with_events;
};

// What could be seen of a tape's process, from outside, when its bytes were taken.
struct Sighting {
  Time time;
  bool running = false;
  bool remote = false;  // it is another host's, or from before a reboot
};

struct TapeCopy {
  std::string bytes;
  Sighting sighting;
};

struct RecordedProcess {
  std::string run_id;
  Process process;
};

// These throw InputError only where nothing can be read. Anything less leaves the process
// incomplete, with a note.

// The job may still be writing it.
RecordedProcess read_tape_file(const std::string& path, const TapeOptions& options);
// From bytes that no longer change: the file, or its extents in order.
RecordedProcess read_tape(const std::vector<std::string_view>& pieces, const std::string& name,
                          const TapeOptions& options, const Sighting& sighting = {});

// The file's bytes, which are of one instant even while the job writes them.
TapeCopy copy_tape_file(const std::string& path);

// Reads only the header.
std::string tape_run_id(const std::string& path);

}  // namespace oomtape
