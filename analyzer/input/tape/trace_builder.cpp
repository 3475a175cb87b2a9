#include "analyzer/input/tape/trace_builder.h"

#include <algorithm>

namespace oomtape {
namespace {

constexpr Tick kLatestTick = Tick{1} << 56;
// No allocator here rounds a request by more, except by handing out a whole piece.
constexpr Bytes kSmallestChunk = 256;

}  // namespace

TraceBuilder::TraceBuilder(TapeContext& tape, const TapePool& pool, std::size_t expected_lives)
    : tape_(tape), pool_(pool), sites_(pool.catalog->sites_size() + 1) {
  trace_.lives.reserve(expected_lives);
}

void TraceBuilder::follow(SegmentReplay& replay, std::uint64_t until) {
  const ReplayState& state = replay.state();
  if (state.allocations > kLatestTick || state.allocations < now()) return;
  if (trace_.spans.empty() || state.sequence != sequence_ || state.allocations != now()) {
    begin_span(state);
  }
  while (state.sequence < until && replay.step()) {
    const SegmentReplay::Change& change = replay.change();
    if (change.incident) {
      note(*change.incident);
    } else if (change.live != nullptr && change.ordinal == now()) {
      ++trace_.spans.back().to;
      add(*change.live);
    } else if (Life* life = change.ordinal ? find(*change.ordinal) : nullptr) {
      // A free that failed is taken back by listing the chunk again.
      life->freed = change.live != nullptr ? kNever : now();
      life->incidents = static_cast<std::uint32_t>(trace_.incidents.size());
    }
  }
  sequence_ = state.sequence;
}

std::span<Life> TraceBuilder::room() {
  std::vector<Life>& lives = trace_.lives;
  return {lives.data() + lives.size(), lives.capacity() - lives.size()};
}

Trace TraceBuilder::finish() {
  for (const std::uint64_t site : latest_sites_) trace_.places.push_back(tape_.sites.site(site));
  return std::move(trace_);
}

void TraceBuilder::begin_span(const ReplayState& state) {
  for (; checked_ < trace_.lives.size(); ++checked_) {
    if (trace_.lives[checked_].freed == kNever) unfreed_.push_back(checked_);
  }
  std::erase_if(unfreed_, [&](std::size_t index) {
    Life& life = trace_.lives[index];
    if (life.freed == kNever && !state.live.contains(life.born)) life.freed = now() + 1;
    return life.freed != kNever;
  });
  state.live.for_each([&](const LiveChunk& live) {
    if (live.ordinal >= now() && live.ordinal < state.allocations) add(live);
  });
  trace_.spans.push_back({state.allocations, state.allocations});
  for (const auto& [address, size] : std::map(regions_)) {
    note({Incident::Kind::kRegionRemoved, true, 0, address, size});
  }
  for (const auto& [address, size] : regions_by_age(state)) {
    note({Incident::Kind::kRegionAdded, true, 0, address, size});
  }
}

// A checkpoint does not give their ages, which PyTorch goes by. The driver's pool does.
std::vector<Region> TraceBuilder::regions_by_age(const ReplayState& state) {
  std::vector<Region> regions;
  regions.reserve(state.regions.size());
  for (const auto& [address, size] : state.regions) regions.push_back({address, size});
  if (pool_.identity.allocator != Allocator::kTorch) return regions;
  std::unordered_map<Address, std::uint64_t> youth;
  for (auto& [id, driver] : tape_.pools) {
    if (is_framework(driver.identity) || !share_memory(driver.identity, pool_.identity)) continue;
    if (const ReplayState* then = driver.history.at_time(state.time)) {
      then->live.for_each([&](const LiveChunk& live) { youth[live.address] = live.ordinal; });
    }
  }
  std::ranges::stable_sort(regions, {}, [&](const Region& region) {
    return youth.contains(region.address) ? youth[region.address] : UINT64_MAX;
  });
  return regions;
}

void TraceBuilder::note(Incident incident) {
  incident.tick = now();
  if (incident.kind == Incident::Kind::kRegionAdded) regions_[incident.address] = incident.size;
  if (incident.kind == Incident::Kind::kRegionRemoved) regions_.erase(incident.address);
  trace_.incidents.push_back(incident);
}

inline void TraceBuilder::add(const LiveChunk& live) {
  const Bytes rounded = (live.requested + kSmallestChunk - 1) / kSmallestChunk * kSmallestChunk;
  const Bytes size = std::min(live.size, rounded);
  const KnownSite& site = site_of(live.site);
  latest_sites_[site.place] = live.site;
  // In place: to copy what has just been stored stalls the processor.
  Life& life = trace_.lives.emplace_back();
  life.born = live.ordinal;
  life.size = size;
  life.time = start_ + Duration(live.born);
  life.place = site.place;
  life.step = live.step ? static_cast<std::uint32_t>(*live.step) + 1 : 0;
  life.address = live.address;
  life.padding = static_cast<std::uint32_t>(std::min<Bytes>(live.size - size, UINT32_MAX));
  life.shape = site.shape;
}

Life* TraceBuilder::find(Tick born) { return find_by_number(trace_.lives, &Life::born, born); }

inline const TraceBuilder::KnownSite& TraceBuilder::site_of(std::uint64_t site_id) {
  std::optional<KnownSite>& known = sites_[site_id < sites_.size() ? site_id : 0];
  if (!known) known = learn(site_id);
  return *known;
}

[[gnu::noinline]] TraceBuilder::KnownSite TraceBuilder::learn(std::uint64_t site_id) {
  const auto& sites = pool_.catalog->sites();
  const tape::Site& site = site_id - 1 < static_cast<std::uint64_t>(sites.size())
                               ? sites[static_cast<int>(site_id - 1)]
                               : tape::Site::default_instance();
  // The native frames under one op or line vary with the thread, and as CPython specializes.
  const std::uint32_t native = site.op() == 0 && site.python_stack() == 0 ? site.stack() : 0;
  const PlaceId place =
      places_.try_emplace({native, site.python_stack(), site.op()}, places_.size()).first->second;
  latest_sites_.resize(places_.size());
  const auto [shape, is_new_shape] = shapes_.try_emplace(site.shape());
  if (auto extents = is_new_shape ? tape_.sites.shape(site) : std::nullopt) {
    trace_.shapes.push_back(std::move(*extents));
    shape->second = static_cast<std::uint32_t>(trace_.shapes.size());
  }
  return {place, shape->second};
}

}  // namespace oomtape
