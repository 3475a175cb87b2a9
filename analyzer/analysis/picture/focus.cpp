#include "analyzer/analysis/picture/focus.h"

#include <set>
#include <utility>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/regions.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

// Gives the focus its regions, and returns the rest of its chunks.
std::vector<const Chunk*> set_regions_apart(Focus& focus,
                                            const std::vector<const PoolState*>& others) {
  if (focus.state == nullptr) return {};
  const PoolState& state = *focus.state;
  if (state.pool.allocator != Allocator::kDriver) return chunks_in(state);
  std::vector<const PoolState*> states{&state};
  std::vector<const Chunk*> direct = chunks_in(state);
  for (const PoolState* other : others) {
    if (!is_framework(other->pool)) continue;
    states.push_back(other);
    const std::vector<const Chunk*> rest = split_by_owner(states, state.pool).direct;
    const std::set<const Chunk*> still_direct(rest.begin(), rest.end());
    for (const Chunk* chunk : std::exchange(direct, rest)) {
      if (!still_direct.contains(chunk))
        focus.regions[{chunk->address, chunk->size}] = pool_text(other->pool);
    }
  }
  return direct;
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
  focus.namer = holder_namer(set_regions_apart(focus, others), {by});
  focus.name = pool_text(focus.pool);
  if (verdict.run->processes.size() > 1 && (focus.process->rank || focus.process->pid)) {
    focus.name += " in " + process_text(*focus.process);
  }
  return focus;
}

}  // namespace oomtape
