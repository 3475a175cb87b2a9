// A process's memory by site, as a heap profiler has it. A framework's regions are left out of the
// driver's pools, so that each byte counts once.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "analyzer/model/event.h"
#include "analyzer/model/run.h"

namespace oomtape {

enum Measure : std::size_t {
  kAtFailure,  // in the memory that ran out
  kAtPeak,     // each pool's own
  kAtEnd,
  kAllocated,  // as far as the events were kept
  kMeasures,
};

struct Amount {
  std::uint64_t count = 0;
  Bytes bytes = 0;
};

struct ProfileRow {
  SiteRef site;
  std::string name;  // of a holder that a log gives without a site
  std::array<Amount, kMeasures> amounts;
};

struct PoolProfile {
  PoolIdentity pool;
  std::vector<ProfileRow> rows;
};

// `failure` may be null, and may be from another reading of the same process.
std::vector<PoolProfile> profile_of(const Process& process, const Failure* failure,
                                    const EventSource& events);

}  // namespace oomtape
