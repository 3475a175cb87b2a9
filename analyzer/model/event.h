// A pool's events, one at a time. A full ring has millions, so they are played and never stored.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "analyzer/model/pool.h"

namespace oomtape {

struct Event {
  enum class Kind {
    kAllocate,
    kFree,
    // An older allocation that is live: listed after a gap or in a log's dump, or its free failed.
    kLive,
    kAddRegion,
    kRemoveRegion,
    kRefuse,
    // The events since the last one were not kept. What is live now is listed next.
    kGap,
  };
  Kind kind = Kind::kAllocate;
  std::optional<Time> time;
  // What it is about. A region has only an address and a size, a refusal only a request and a site,
  // and a gap nothing.
  const Chunk* chunk = nullptr;
  // The pool's totals afterwards. Each of a listing has those of the whole.
  std::optional<Bytes> in_use;
  std::optional<Bytes> reserved;
};

using EventSink = std::function<void(const Event&)>;
// Plays the events of one of a process's pools, in order. Their sites last as long as this does.
using EventSource = std::function<void(const Pool&, const EventSink&)>;

}  // namespace oomtape
