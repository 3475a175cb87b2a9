// A refused request, as facts. Its outcome and cause are for analysis/ to conclude.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/model/device.h"
#include "analyzer/model/host.h"
#include "analyzer/model/pool.h"

namespace oomtape {

// The pool's totals at the refusal. The reader fills in all that it knows, from a state too.
struct PoolFigures {
  std::optional<Figure> limit;  // as configured
  std::optional<Figure> in_use;
  std::optional<Figure> reserved;
  std::optional<Figure> largest_free;
  // Reserved and unused, where a log states it. It is far more precise than the difference of two
  // figures that were rounded to hundredths of a GiB.
  std::optional<Figure> idle;
};

// What the process did after the refusal.
struct Sequel {
  // A retry or a back-off was given this much.
  std::optional<Bytes> served;
  // The tape ends while the allocator was still waiting for memory to be freed.
  bool still_waiting = false;
  // From a tape: allocations that succeeded afterwards, in all the process's pools.
  std::optional<std::uint64_t> allocations;
  std::optional<Time> last_allocation;
  // When the refused thread next got memory.
  std::optional<Time> thread_resumed;
  // Whether the pool went on to serve another step; unknown where the request had no step.
  std::optional<bool> later_step;
  // From a log: a later line that shows the job at work, such as a finished step.
  std::optional<LineNumber> progress_line;
};

// Memory that a log lists by owner, where it gives no chunks: XLA's buffers, BFC's sizes in use.
struct ListedHolder {
  std::string name;
  Figure size;  // of all `count` together
  std::uint64_t count = 1;
};

struct Failure {
  PoolIdentity pool;
  // Unknown for a call that takes no size, such as creating a context, and in some logs.
  std::optional<Figure> requested;
  // The request as the allocator rounded it, where that is known to differ.
  std::optional<Bytes> rounded;
  // The driver function, or the library's call or error as a log has it. Empty for a framework's.
  std::string call;
  SiteRef site;
  std::optional<std::int64_t> step;
  std::optional<int> thread;
  std::optional<Time> time;       // of the first attempt
  std::optional<Time> last_time;  // of the last one
  std::optional<LineNumber> line;

  // The caller said that it can do without: a scratch probe.
  bool dispensable = false;
  // A framework's pool, named here if known, was asking the driver for a region. If that pool then
  // refused its own request, that is a Failure of its own.
  std::optional<std::string> for_region_of;
  // The smaller sizes that were refused after `requested`, in order.
  std::vector<Bytes> back_offs;
  // How many refusals this stands for, where a log repeats one.
  std::uint64_t count = 1;

  PoolFigures figures;
  std::optional<PoolState> state;      // at the last attempt
  std::vector<PoolState> other_pools;  // the rest of the process at that instant
  std::vector<ListedHolder> listed_holders;
  std::optional<DeviceSample> device;
  std::optional<HostSample> host;
  Sequel sequel;
};

// The totals of a state: bounds where its chunk list was cut. The limit is left unknown.
// With a request, the largest free piece is among those that the allocator may use for it.
PoolFigures figures_of(const PoolState& state, std::optional<Bytes> request = std::nullopt);

}  // namespace oomtape
