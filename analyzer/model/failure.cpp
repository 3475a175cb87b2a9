#include "analyzer/model/failure.h"

#include <algorithm>

namespace oomtape {
namespace {

bool may_serve(const PoolState& state, const Region& hole, Bytes request) {
  if (state.pool.allocator != Allocator::kTorch || !state.whole) return true;
  const Region& region =
      *std::prev(std::ranges::upper_bound(state.regions, hole.address, {}, &Region::address));
  const auto first = std::ranges::lower_bound(state.chunks, region.address, {}, &Chunk::address);
  return first == state.chunks.end() || first->address >= region.address + region.size ||
         (first->size <= kTorchLargestSmall) == (request <= kTorchLargestSmall);
}

}  // namespace

PoolFigures figures_of(const PoolState& state, std::optional<Bytes> request) {
  const Precision precision = state.whole ? Precision::kExact : Precision::kAtLeast;
  PoolFigures figures{.in_use = Figure{state.in_use(), precision},
                      .reserved = Figure{state.reserved(), precision}};
  if (state.pool.allocator != Allocator::kDriver) {
    Bytes largest = 0;
    for (const Region& gap : state.free_chunks()) {
      if (gap.size > largest && (!request || may_serve(state, gap, *request))) largest = gap.size;
    }
    figures.largest_free = Figure{largest, precision};
  }
  return figures;
}

}  // namespace oomtape
