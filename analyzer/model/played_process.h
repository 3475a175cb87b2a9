#pragma once

#include <functional>

#include "analyzer/model/event.h"
#include "analyzer/model/run.h"

namespace oomtape {

// One of several that are being played at the same time, each on a thread.
struct PlayedProcess {
  const Process& judged;  // as the first reading gave it
  const Process& whole;   // with all its chunks and samples
  const EventSource& events;
  // Returns once those before it are done. From then on, it is the only one whose turn it is.
  std::function<void()> await_turn;
};

}  // namespace oomtape
