#pragma once

#include "analyzer/input/tape/tape_context.h"
#include "analyzer/model/event.h"
#include "analyzer/model/run.h"

namespace oomtape {

// Every event that the ring has kept, for the pools of `process`, which was read from `tape`.
// Playing them needs memory for the live set only.
EventSource events_of(TapeContext& tape, const Process& process);

}  // namespace oomtape
