#include "analyzer/analysis/compare/footprint.h"

#include <re2/re2.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/holders.h"
#include "analyzer/analysis/regions.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

std::string without_rank(std::string op) {
  // The last is the number that TensorFlow gives a copy between devices.
  static const RE2 rank(R"((?i)\b(?:replica|tower|clone)_\d+/|[._:-]?rank[_:-]?\d+|/_\d+$)");
  RE2::GlobalReplace(&op, rank, "");
  return op;
}

Holding holding_of(const Site& site, Bytes bytes, bool direct) {
  Holding holding{.what = well_known_name(site.stack), .tensor = tensor_text(site), .bytes = bytes};
  if (!holding.what.empty()) return holding;
  // A library takes its own buffers during whichever op first calls it.
  if (const std::string library = vendor_library(site.stack);
      !library.empty() && (site.op.empty() || (direct && !site.shape))) {
    holding.what = library + " buffers";
    return holding;
  }
  holding.what = without_rank(site.op);
  // A graph's ops all have the line that runs the graph.
  if (site.op.find('/') == std::string::npos) holding.frame = first_meaningful_frame(site.stack);
  if (!site.op.empty() && holding.frame != nullptr && role_of(*holding.frame) != FrameRole::kUser) {
    holding.frame = nullptr;
  }
  if (holding.what.empty() && holding.frame == nullptr) holding.what = "unnamed chunks";
  return holding;
}

void add_chunks(Footprint& footprint, const std::vector<const Chunk*>& chunks, bool direct) {
  std::unordered_map<const Site*, std::size_t> places;
  for (const Chunk* chunk : chunks) {
    const Site& site = site_of(chunk->site);
    const auto [place, is_new] = places.try_emplace(&site, footprint.holdings.size());
    if (is_new) footprint.holdings.push_back(holding_of(site, 0, direct));
    footprint.holdings[place->second].bytes += chunk->size;
    footprint.padding += saturating_sub(chunk->size, chunk->requested.value_or(chunk->size));
  }
}

void add_state(Footprint& footprint, const PoolState& state,
               const std::vector<const PoolState*>& others) {
  const DriverSplit split = split_pool(state, others);
  add_chunks(footprint, split.direct, /*direct=*/!is_framework(state.pool));
  if (!split.frameworks.empty()) footprint.direct = split.direct;
}

bool counts_in(const PoolIdentity& pool, const PoolIdentity& where) {
  return pool.allocator != Allocator::kImported && share_memory(pool, where);
}

// A log lists what it lists, and gives a total.
void add_listed(Footprint& footprint, const Failure& failure) {
  for (const Holder& holder : holders_at(failure, {.by = Grouping::kOp})) {
    footprint.holdings.push_back({.what = without_rank(holder.name), .bytes = holder.bytes});
  }
  const Bytes in_use = failure.figures.in_use.value_or(Figure{}).bytes;
  footprint.holdings.push_back(
      {.what = "what the log does not list", .bytes = saturating_sub(in_use, footprint.total())});
}

}  // namespace

Bytes Footprint::total() const {
  return std::transform_reduce(holdings.begin(), holdings.end(), Bytes{0}, std::plus(),
                               [](const Holding& holding) { return holding.bytes; });
}

Bytes Footprint::refused() const {
  return std::transform_reduce(holdings.begin(), holdings.end(), Bytes{0}, std::plus(),
                               [](const Holding& holding) { return holding.refused; });
}

Footprint footprint_at_peak(const Process& process, const PoolIdentity& where) {
  Footprint footprint;
  for (const Pool& pool : process.pools) {
    if (pool.peak && counts_in(pool.identity, where)) {
      add_state(footprint, *pool.peak, states_at_peak(pool));
    }
  }
  return footprint;
}

void add_places(Footprint& footprint, const Process& process, const PoolIdentity& where) {
  for (const Pool& pool : process.pools) {
    if (!counts_in(pool.identity, where)) continue;
    for (const SiteRef& site : pool.trace.places) {
      footprint.holdings.push_back(holding_of(site_of(site), 0, !is_framework(pool.identity)));
    }
  }
}

Footprint footprint_at(const Refusal& refusal) {
  const Failure& failure = *refusal.failure;
  Footprint footprint;
  if (failure.state && failure.state->tick) {
    const std::vector<const PoolState*> states = states_at(failure);
    for (const PoolState* state : states) {
      if (counts_in(state->pool, failure.pool)) add_state(footprint, *state, states);
    }
  } else {
    add_listed(footprint, failure);
  }
  // A region's size is its pool's choice, and not the job's need.
  if (failure.requested && !refusal.for_region) {
    Holding request =
        holding_of(site_of(failure.site), failure.requested->bytes, !is_framework(failure.pool));
    request.refused = request.bytes;
    footprint.holdings.push_back(std::move(request));
  }
  return footprint;
}

}  // namespace oomtape
