#include "analyzer/analysis/profile.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/holders.h"
#include "analyzer/analysis/range.h"
#include "analyzer/analysis/regions.h"

namespace oomtape {
namespace {

using States = std::vector<const PoolState*>;
using Regions = std::set<std::pair<Address, Bytes>>;

// Virtual memory has handles, which no region's address matches.
bool has_virtual_regions(const Pool& driver) {
  if (!driver.peak) return false;
  const auto count = [](const std::vector<const Chunk*>& chunks) {
    return std::ranges::count(chunks, ChunkKind::kVirtual, &Chunk::kind);
  };
  return count(split_pool(*driver.peak, states_at_peak(driver)).direct) <
         count(chunks_in(*driver.peak));
}

class Tally {
 public:
  void add(const Chunk& chunk, Measure measure) {
    const auto [entry, is_new] = by_site_.try_emplace(chunk.site.get(), rows.size());
    if (is_new) rows.push_back({chunk.site});
    Amount& amount = rows[entry->second].amounts[measure];
    amount = {amount.count + 1, amount.bytes + chunk.size};
  }

  void add(const PoolState& state, const States& others, Measure measure) {
    for (const Chunk* chunk : split_pool(state, others).direct) add(*chunk, measure);
  }

  // A log may have chunks with ops, sizes alone, a list that was cut, or only a total.
  void add_logged(const Failure& failure) {
    const auto add_row = [&](std::string name, Amount amount) {
      rows.push_back({.name = std::move(name), .amounts = {amount}});
    };
    const Holders holders = holders_at(failure);
    for (const Holder& holder : holders)
      add_row(holder.name, {holder.count.value_or(0), holder.bytes});
    const Bytes in_use = Range::of(failure.figures.in_use).stated.value_or(0);
    if (in_use > total_of(holders)) add_row("(not listed)", {0, in_use - total_of(holders)});
  }

  std::vector<ProfileRow> rows;

 private:
  std::unordered_map<const Site*, std::size_t> by_site_;
};

// A framework's pool adds to `regions`, and a driver's leaves them out.
void add_allocations(Tally& tally, const Pool& pool, const EventSource& events, Regions& regions) {
  const bool framework = is_framework(pool.identity);
  const bool virtual_regions = !framework && has_virtual_regions(pool);
  const auto is_region = [&](const Chunk& chunk) {
    return chunk.kind == ChunkKind::kVirtual
               ? virtual_regions && vendor_library(site_of(chunk.site).stack).empty()
               : regions.contains({chunk.address, chunk.size});
  };
  // Those that were born in a gap, and outlived it, are known from the listing after it.
  Tick next = 0;
  Tick first_unseen = 0;
  events(pool, [&](const Event& event) {
    const Chunk& chunk = *event.chunk;
    if (event.kind == Event::Kind::kAddRegion) regions.emplace(chunk.address, chunk.size);
    if (event.kind != Event::Kind::kLive) first_unseen = next;
    const bool is_birth = event.kind == Event::Kind::kAllocate ||
                          (event.kind == Event::Kind::kLive && chunk.tick >= first_unseen);
    if (!is_birth) return;
    next = std::max(next, *chunk.tick + 1);
    if (framework || !is_region(chunk)) tally.add(chunk, kAllocated);
  });
  for (const auto* state : {&pool.peak, &pool.end}) {
    if (!*state) continue;
    for (const Region& region : (*state)->regions) regions.emplace(region.address, region.size);
  }
}

}  // namespace

std::vector<PoolProfile> profile_of(const Process& process, const Failure* failure,
                                    const EventSource& events) {
  std::vector<const Pool*> pools;
  for (const Pool& pool : process.pools) {
    if (pool.identity.allocator != Allocator::kImported) pools.push_back(&pool);
  }
  std::stable_partition(pools.begin(), pools.end(),
                        [](const Pool* pool) { return is_framework(pool->identity); });

  const States at_failure = failure != nullptr ? states_at(*failure) : States();
  const bool logged = failure != nullptr && !(failure->state && failure->state->tick);
  std::vector<PoolProfile> profiles;
  Regions regions;
  for (const Pool* pool : pools) {
    Tally tally;
    for (const PoolState* state : at_failure) {
      if (logged || state->pool.name != pool->identity.name) continue;
      if (share_memory(state->pool, failure->pool)) tally.add(*state, at_failure, kAtFailure);
    }
    if (pool->peak) tally.add(*pool->peak, states_at_peak(*pool), kAtPeak);
    if (pool->end) tally.add(*pool->end, states_at_end(process), kAtEnd);
    add_allocations(tally, *pool, events, regions);
    profiles.push_back({pool->identity, std::move(tally.rows)});
  }
  if (logged) {
    Tally tally;
    tally.add_logged(*failure);
    profiles.push_back({failure->pool, std::move(tally.rows)});
  }
  return profiles;
}

}  // namespace oomtape
