#include "analyzer/input/tape/read_events.h"

#include <unordered_map>

#include "analyzer/input/tape/read_pools.h"

namespace oomtape {
namespace {

using Kind = Event::Kind;

class Player {
 public:
  Player(TapeContext& tape, const TapePool& pool, const EventSink& sink)
      : tape_(tape), pool_(pool), sink_(sink) {}

  void play(SegmentReplay& replay) {
    const ReplayState& state = replay.state();
    if (state.sequence < sequence_) return;
    if (state.sequence > sequence_ || live_.size() != state.live.size()) list(state);
    for (Tick next = state.allocations; replay.step(); next = state.allocations) {
      const SegmentReplay::Change& change = replay.change();
      if (change.incident) {
        tell_incident(*change.incident, state);
      } else if (change.live != nullptr) {
        const Chunk& chunk = live_[*change.ordinal] = chunk_of(tape_, *change.live);
        tell(state.allocations > next ? Kind::kAllocate : Kind::kLive, chunk, state);
      } else if (const auto freed = live_.extract(change.ordinal.value_or(kNever))) {
        tell(Kind::kFree, freed.mapped(), state);
      }
    }
    sequence_ = state.sequence;
  }

 private:
  void list(const ReplayState& state) {
    tell(Kind::kGap, {}, state);
    live_.clear();
    for (const Chunk& chunk : pool_state(tape_, pool_, state).chunks) {
      tell(Kind::kLive, live_[*chunk.tick] = chunk, state);
    }
  }

  void tell_incident(const Incident& incident, const ReplayState& state) {
    if (incident.kind != Incident::Kind::kRefusal) {
      return tell(
          incident.kind == Incident::Kind::kRegionAdded ? Kind::kAddRegion : Kind::kRemoveRegion,
          {incident.address, incident.size}, state);
    }
    tell(Kind::kRefuse,
         {.requested = incident.size != 0 ? std::optional(incident.size) : std::nullopt,
          .site = tape_.sites.site(state.last_refused->site)},
         state);
  }

  void tell(Kind kind, const Chunk& chunk, const ReplayState& state) {
    sink_({kind, tape_.time(state.time), &chunk, state.in_use,
           std::max(state.reserved, state.in_use)});
  }

  TapeContext& tape_;
  const TapePool& pool_;
  const EventSink& sink_;
  std::uint64_t sequence_ = 0;
  std::unordered_map<Tick, Chunk> live_;
};

}  // namespace

EventSource events_of(TapeContext& tape, const Process& process) {
  return [&](const Pool& wanted, const EventSink& sink) {
    const TapePool& pool = std::next(tape.pools.begin(), &wanted - process.pools.data())->second;
    Player player(tape, pool, sink);
    for (const TapeChain* segment : pool.history.segments()) {
      if (auto replay = SegmentReplay::start(tape.image, *segment)) player.play(*replay);
    }
  };
}

}  // namespace oomtape
