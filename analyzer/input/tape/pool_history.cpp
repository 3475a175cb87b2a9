#include "analyzer/input/tape/pool_history.h"

#include <algorithm>

namespace oomtape {

bool PoolHistory::enter(const TapeChain& segment, std::uint64_t sequence) {
  if (!replay_ || &replay_->chain() != &segment || replay_->state().sequence > sequence) {
    replay_ = SegmentReplay::start(image_, segment);
  }
  return replay_.has_value();
}

const ReplayState* PoolHistory::at_end() {
  // A kill can tear the newest checkpoint. No event follows it then, so the one before has all.
  for (auto segment = segments_.rbegin(); segment != segments_.rend(); ++segment) {
    if (!enter(**segment, UINT64_MAX)) continue;
    while (replay_->step()) {
    }
    if (replay_->state().sequence < segments_.back()->sequence) image_.flawed = true;
    return &replay_->state();
  }
  return segments_.empty() || segments_.back()->sequence == 0 ? &empty_ : nullptr;
}

const ReplayState* PoolHistory::at_sequence(std::uint64_t sequence) {
  if (sequence == 0) return &empty_;
  auto segment = std::find_if(segments_.rbegin(), segments_.rend(),
                              [&](const TapeChain* chain) { return chain->sequence <= sequence; });
  for (int tries = 0; tries < 2 && segment != segments_.rend(); ++tries, ++segment) {
    if (!enter(**segment, sequence)) continue;
    while (replay_->state().sequence < sequence && replay_->step()) {
    }
    if (replay_->state().sequence == sequence) return &replay_->state();
  }
  return nullptr;
}

const ReplayState* PoolHistory::at_time(std::uint64_t time) {
  for (auto segment = segments_.rbegin(); segment != segments_.rend(); ++segment) {
    LoadedBlock first;
    if (!image_.load(**segment, 0, first) || first.content.records().checkpoint().time() > time) {
      continue;
    }
    replay_ = SegmentReplay::start(image_, **segment);
    if (!replay_) continue;
    while (replay_->step(time)) {
    }
    return &replay_->state();
  }
  return segments_.empty() ? &empty_ : nullptr;
}

std::map<std::uint64_t, std::uint64_t> PoolHistory::regions_around(std::uint64_t time) {
  if (segments_.empty()) return {};
  if (at_time(time) == nullptr && !enter(*segments_.front(), 0)) return {};
  const ReplayState& state = replay_->state();
  auto regions = state.regions;
  for (const std::uint64_t before = state.allocations; state.allocations == before;) {
    const std::uint64_t reserved = state.reserved;
    if (!replay_->step()) {
      const auto next =
          std::ranges::upper_bound(segments_, replay_->chain().id, {}, &TapeChain::id);
      if (next != segments_.end() && enter(**next, 0)) {
        regions.insert(replay_->state().regions.begin(), replay_->state().regions.end());
      }
      break;
    }
    if (state.reserved > reserved) regions.insert(state.regions.begin(), state.regions.end());
  }
  return regions;
}

}  // namespace oomtape
