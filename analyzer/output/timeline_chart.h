#pragma once

#include <string>
#include <vector>

#include "analyzer/analysis/compare/timelines.h"

namespace oomtape {

// Both curves in one drawing of plain characters, with its axes and its key.
std::vector<std::string> timeline_chart(const Timelines& timelines, std::size_t room);

}  // namespace oomtape
