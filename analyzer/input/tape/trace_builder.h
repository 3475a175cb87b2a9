// Turns stretches of a pool's events, in order, into a trace.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "analyzer/input/tape/tape_context.h"

namespace oomtape {

class TraceBuilder {
 public:
  TraceBuilder(TapeContext& tape, const TapePool& pool, std::size_t expected_lives);

  // Takes in the replay's state, and its events up to the count `until`.
  void follow(SegmentReplay& replay, std::uint64_t until);
  // Where the next lives will go.
  std::span<Life> room();
  Trace finish();

 private:
  struct KnownSite {
    PlaceId place = 0;
    std::uint32_t shape = 0;
  };

  [[nodiscard]] Tick now() const { return trace_.spans.empty() ? 0 : trace_.spans.back().to; }

  void begin_span(const ReplayState& state);
  std::vector<Region> regions_by_age(const ReplayState& state);
  void note(Incident incident);
  void add(const LiveChunk& live);
  Life* find(Tick born);
  const KnownSite& site_of(std::uint64_t site_id);
  KnownSite learn(std::uint64_t site_id);

  TapeContext& tape_;
  const TapePool& pool_;
  const Time start_ = tape_.time(0);
  Trace trace_;
  std::uint64_t sequence_ = 0;        // at the end of the last span
  std::vector<std::size_t> unfreed_;  // of the first `checked_` lives
  std::size_t checked_ = 0;
  std::vector<std::optional<KnownSite>> sites_;              // by id
  std::unordered_map<std::uint32_t, std::uint32_t> shapes_;  // by their texts
  std::map<Address, Bytes> regions_;
  std::map<std::array<std::uint32_t, 3>, PlaceId> places_;
  std::vector<std::uint64_t> latest_sites_;
};

}  // namespace oomtape
