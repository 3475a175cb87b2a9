#include "analyzer/analysis/picture/focus.h"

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
  DriverSplit split = split_pool(*focus.state, others);
  for (const FrameworkShare& share : split.frameworks) {
    for (const Chunk* chunk : share.chunks) {
      focus.regions[{chunk->address, chunk->size}] = pool_text(share.state->pool);
    }
  }
  return std::move(split.direct);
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
