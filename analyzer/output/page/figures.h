// The data of each figure on a report's page.
#pragma once

#include "analyzer/analysis/picture/timeline.h"
#include "analyzer/output/json_object.h"

namespace oomtape {

Json timeline_json(const Timeline& timeline, const Focus& focus);
// These two need a focus with a state.
Json map_json(const Focus& focus, std::size_t most);
Json flame_json(const Focus& focus, std::size_t most);
Json bins_json(const PoolState& state);
// Null for a job of one rank.
Json ranks_json(const Report& report, std::size_t most);
// The frames that are not noise, innermost first, each as [function, place, whether the user's].
Json stack_json(const Stack& stack);

}  // namespace oomtape
