// Plays one segment's events onto its checkpoint.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analyzer/input/tape/live_set.h"
#include "analyzer/input/tape/tape_image.h"
#include "analyzer/model/trace.h"
#include "proto/timeline.h"

namespace oomtape {

// No tape is this long, and arithmetic on such times cannot overflow.
inline constexpr std::uint64_t kLatestTapeTime = std::uint64_t{1} << 56;

// A pool after `sequence` events, in the tape's own terms.
struct ReplayState {
  struct Refused {
    std::uint64_t id = 0;
    std::uint64_t sequence = 0;
    std::uint64_t time = 0;
    std::uint64_t requested = 0;
    std::uint64_t site = 0;
    std::uint64_t thread = 0;
  };

  std::uint64_t sequence = 0;
  std::uint64_t time = 0;
  std::uint64_t allocations = 0;
  std::uint64_t in_use = 0;
  std::uint64_t reserved = 0;
  std::uint64_t peak_in_use = 0;
  std::uint64_t peak_sequence = 0;
  std::uint64_t last_allocation_time = 0;
  std::optional<std::int64_t> last_step;
  std::optional<Refused> last_refused;  // within the segment
  LiveSet live;
  std::map<std::uint64_t, std::uint64_t> regions;  // their sizes
  layout::Timeline timeline;
};

class SegmentReplay {
 public:
  // What an event did.
  struct Change {
    std::optional<std::uint64_t> ordinal;  // absent if nothing
    const LiveChunk* live = nullptr;       // null for a free
    std::optional<Incident> incident;      // without its tick
  };

  // Null unless the segment's checkpoint is whole.
  static std::optional<SegmentReplay> start(TapeImage& image, const TapeChain& chain);

  // Plays the next event, unless it is later than `until`. False if there is none to play.
  bool step(std::uint64_t until = UINT64_MAX);

  [[nodiscard]] const ReplayState& state() const { return state_; }
  // Of the event that `step` has just played.
  [[nodiscard]] const Change& change() const { return change_; }
  [[nodiscard]] const TapeChain& chain() const { return *chain_; }

 private:
  SegmentReplay(TapeImage& image, const TapeChain& chain) : image_(&image), chain_(&chain) {}

  bool restore(const tape::Checkpoint& checkpoint);
  bool play(std::uint64_t until);
  bool load_block();
  std::uint64_t word();
  bool set_context(std::uint64_t op, std::uint64_t value);
  bool apply(std::uint64_t op);
  bool apply_incident(std::uint64_t op);
  void read_chunk(LiveChunk& into);
  bool allocate();
  bool list();
  bool keep(const LiveChunk& live);
  bool fail();

  TapeImage* image_;
  const TapeChain* chain_;
  std::size_t next_block_ = 1;
  LoadedBlock block_;
  int position_ = 0;
  std::vector<LiveChunk>* listed_ = nullptr;  // while a checkpoint is read
  bool failed_ = false;

  ReplayState state_;
  Change change_;
  std::uint64_t address_ = 0;
  std::uint64_t thread_ = 0;
  std::uint32_t kind_ = 0;
  std::optional<std::int64_t> step_;
};

}  // namespace oomtape
