// Reads a run's tapes a second time, one at a time, for their events.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "analyzer/model/event.h"
#include "analyzer/model/run.h"

namespace oomtape {

// `wanted` is the process as read_inputs gave it, and `whole` the same with all chunks and samples.
using PlaybackSink =
    std::function<void(const Process& wanted, const Process& whole, const EventSource& events)>;

// Calls `sink` once for each of `wanted`, which are of `run`, which came from `inputs`. One that
// only a log shows has the refusals and dumps there as its events. Returns what the tapes had lost.
std::set<std::string> play_back(const std::vector<std::string>& inputs, const Run& run,
                                const std::vector<const Process*>& wanted,
                                const PlaybackSink& sink);

}  // namespace oomtape
