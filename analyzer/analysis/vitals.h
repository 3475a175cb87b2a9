// How a job that may still be running is doing. It is small, and points into nothing, so a thousand
// ranks can be kept from one look to the next.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/growth.h"
#include "analyzer/analysis/holders.h"
#include "analyzer/analysis/host_memory.h"
#include "analyzer/analysis/outcomes.h"

namespace oomtape {

struct PoolVitals {
  PoolIdentity pool;
  Bytes in_use = 0;
  Bytes reserved = 0;
  Bytes peak = 0;
  std::uint64_t live_count = 0;
  // The smaller of its configured limit and what the device had for it at the last sample.
  std::optional<Bytes> limit;
  std::optional<Bytes> largest_free;  // of a framework's pool
  Holders holders;                    // the largest few

  // At the peak, since a step needs that much again.
  [[nodiscard]] std::optional<Bytes> headroom() const {
    return limit ? std::optional(saturating_sub(*limit, peak)) : std::nullopt;
  }
};

// The growth that matters most in a process.
struct Rise {
  std::string pool;
  std::string source;
  std::string text;  // in sentences
  Bytes accumulated = 0;
  double bytes_per_step = 0;
  double bytes_per_second = 0;
  std::optional<Forecast> forecast;
};

// The one that decides the process so far. While it runs, fatal means no progress since.
struct LatestRefusal {
  std::string pool;
  std::optional<Bytes> requested;
  std::optional<Time> time;
  Outcome outcome = Outcome::kFatal;
  std::string text;  // a clause
};

struct Vitals {
  Process process;                // without pools, devices, failures and samples
  std::vector<PoolVitals> pools;  // the one that it works in comes first
  std::optional<HostRoom> host;
  std::optional<LatestRefusal> refusal;
  // How far its pools' troughs rose in the second half of the run: a cheap hint of growth.
  Bytes trough_rise = 0;
  std::optional<Time> growth_checked;
  std::optional<Rise> growth;

  // Also where that cannot be seen, as on another host that wrote a moment ago.
  [[nodiscard]] bool may_be_running() const {
    return process.fate == Fate::kRunning || process.fate == Fate::kUnknown;
  }
};

// All but the growth.
Vitals vitals_of(Process process);
// It needs the process's traces.
std::optional<Rise> rise_in(Process process);

struct Overview {
  std::string directory;
  Time time;
  std::string run;  // empty before there is a tape
  bool running = false;
  std::string ending;                   // once it is over, as a clause
  std::vector<Vitals> processes;        // by rank
  std::vector<std::string> other_runs;  // that are running too
  std::vector<std::string> notes;
};

// Indices of the processes, the most worrying first: stuck, refused, growing, short of room.
std::vector<std::size_t> by_concern(const std::vector<Vitals>& processes);

}  // namespace oomtape
