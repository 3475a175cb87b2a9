// How much of the difference between two runs' steps is chance. docs/compare.md gives the rules.
#pragma once

#include "analyzer/analysis/compare/timelines.h"

namespace oomtape {

// How much the peaks of the latest steps go up and down, in ways that the runs do not share.
Bytes variation_of(const Timelines& timelines);

// Whether both run a graph that asks for the same sizes, and hold the same between its steps. An
// executor can keep to one order of ops for a whole run, so that no step shows the chance in it.
bool run_like_graphs(const Subject& a, const Subject& b, const Timelines& timelines,
                     Bytes tolerance);

}  // namespace oomtape
