// Reads a run's tapes a second time, a few at a time, for their events.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "analyzer/model/played_process.h"

namespace oomtape {

using PlaybackSink = std::function<void(const PlayedProcess&)>;

// Calls `sink` once for each of `wanted`, which are of `run`, which came from `inputs`. One that
// only a log shows has the refusals and dumps there as its events. Returns what the tapes had lost.
std::set<std::string> play_back(const std::vector<std::string>& inputs, const Run& run,
                                const std::vector<const Process*>& wanted,
                                const PlaybackSink& sink);

}  // namespace oomtape
