#include "analyzer/analysis/picture/focus.h"

#include <map>
#include <set>
#include <utility>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/regions.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

// In a driver's pool, a framework's regions go by that framework's name.
HolderNamer namer_in(const PoolState& state, const std::vector<const PoolState*>& others,
                     const HolderView& view) {
  if (state.pool.allocator != Allocator::kDriver) return holder_namer(chunks_in(state), view);
  std::vector<const PoolState*> states{&state};
  std::vector<const Chunk*> direct = chunks_in(state);
  std::map<std::pair<Address, Bytes>, std::string> regions;
  for (const PoolState* other : others) {
    if (!is_framework(other->pool)) continue;
    states.push_back(other);
    const std::vector<const Chunk*> rest = split_by_owner(states, state.pool).direct;
    const std::set<const Chunk*> still_direct(rest.begin(), rest.end());
    for (const Chunk* chunk : std::exchange(direct, rest)) {
      if (!still_direct.contains(chunk))
        regions[{chunk->address, chunk->size}] = pool_text(other->pool);
    }
  }
  return [regions, namer = holder_namer(direct, view)](const Chunk& chunk) {
    const auto region = regions.find({chunk.address, chunk.size});
    return region != regions.end() ? region->second : namer(chunk);
  };
}

}  // namespace

std::optional<Focus> focus_of(const Report& report, std::optional<Grouping> by) {
  const Verdict& verdict = report.verdict;
  Focus focus;
  std::vector<const PoolState*> others;
  if (verdict.failure) {
    const Failure& failure = *verdict.failure->refusal.failure;
    focus = {verdict.failure->refusal.process, failure.pool, filled_state(failure), &failure};
    others = states_at(failure);
  } else if (const auto largest = largest_pool(*verdict.run)) {
    focus = {largest->process, largest->pool->identity, &*largest->pool->peak};
    others = states_at_peak(*largest->pool);
  } else {
    return std::nullopt;
  }
  if (focus.state != nullptr) focus.pool = focus.state->pool;
  focus.holder_name =
      focus.state != nullptr ? namer_in(*focus.state, others, {by}) : holder_namer({}, {by});
  focus.name = pool_text(focus.pool);
  if (verdict.run->processes.size() > 1 && (focus.process->rank || focus.process->pid)) {
    focus.name += " in " + process_text(*focus.process);
  }
  return focus;
}

}  // namespace oomtape
