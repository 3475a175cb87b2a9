// What a log has said so far about one process. Lines without a tag all count as one process.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/input/log/refusals.h"
#include "analyzer/model/run.h"

namespace oomtape::logs {

// A stretch of lines that mean something only because of the line that opened it.
enum class Block {
  kNone,
  kDevice,  // its description at start-up
  kTraceback,
  kException,  // the lines after a traceback's last frame
  kThreads,    // what faulthandler prints
  kNativeStack,
  kStats,
  kNode,  // the lines after an error that name its op
  kBuffers,
  kTorchMessage,
  kTaskTable,
  kPodStatus,
  kPodLimits,
  kExitCode,  // the end of mpirun's report
  kCount,
};

struct Traceback {
  Frames frames;  // outermost first, as printed
  // Of the place where a graph's op was created, and printed after its error.
  bool of_definition = false;
  bool pins = false;           // the innermost frame's line asks for pinned memory
  bool quotes_source = false;  // several numbered lines for each frame
  // The file and function of a notebook's frame, whose line number is yet to come.
  std::optional<Frame> heading;
  std::optional<LineNumber> exception_line;
};

struct ProcessLog {
  // Opens a block, or keeps it open for a few more of this process's lines.
  void open(Block block) { open_until[static_cast<std::size_t>(block)] = lines + kBlockReach; }
  void close(Block block) { open_until[static_cast<std::size_t>(block)] = 0; }
  [[nodiscard]] bool is_open(Block block) const {
    return lines < open_until[static_cast<std::size_t>(block)];
  }

  [[nodiscard]] bool any_open() const {
    return lines < *std::max_element(open_until.begin(), open_until.end());
  }

  // The device with this ordinal, added if new.
  Device& device(int ordinal);
  // `firmly` overrules what was only suggested by an earlier line.
  Framework& runs(const std::string& framework, bool firmly = true);
  // Each text is kept once, and only the first few.
  void note(const std::string& text);
  // The facts in the model's terms. `chunk_budget` is how many chunks may still be kept.
  Process finish(std::size_t& chunk_budget) &&;

  static constexpr std::uint64_t kBlockReach = 16;

  Process process;
  bool untagged = false;
  Refusals refusals;
  std::map<int, Figure> pool_limits;  // of each device's BFC pool, as announced at start-up
  std::optional<bool> pools_grow;

  std::uint64_t lines = 0;  // of its own that were looked at
  std::uint64_t last_understood = 0;
  std::uint64_t gaps = 0;  // how often lines had been passed over when it last wrote one
  std::array<std::uint64_t, static_cast<std::size_t>(Block::kCount)> open_until{};

  // It printed a traceback that reached the top of the program, or crashed.
  bool dead = false;
  // Other text came between its death and the traceback or message that is now being read.
  bool spoke_after_death = false;
  // The latest number of a step or a progress bar since a refusal.
  std::optional<std::uint64_t> count;

  // What the open blocks have gathered.
  Traceback traceback;
  std::shared_ptr<BfcDump> dump;
  std::optional<Figure> stats_limit;
  std::string torch_message;
  int described_device = 0;
  bool listing_buffers = false;    // for the first time
  ProcessLog* crashing = nullptr;  // whose crash it is printing
  Frames crash_stack;
  bool stack_wanted = false;
  bool signal_was_sent = false;
};

}  // namespace oomtape::logs
