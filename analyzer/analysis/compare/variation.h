// How much of the difference between two runs' steps is chance. docs/compare.md gives the rules.
#pragma once

#include "analyzer/analysis/compare/timelines.h"

namespace oomtape {

// How much the peaks of the latest steps go up and down, in ways that the runs do not share.
Bytes variation_of(const Timelines& timelines);

}  // namespace oomtape
