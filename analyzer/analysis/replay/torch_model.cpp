// PyTorch's caching allocator on one stream, with fixed segments and with expandable ones.
#include <algorithm>
#include <array>

#include "analyzer/analysis/replay/allocator_model.h"

namespace oomtape {
namespace {

using State = Heap::State;

constexpr Bytes kUnit = 512;
constexpr Bytes kSmallSegment = 2 * kMiB;
constexpr Bytes kLargeSegment = 20 * kMiB;
constexpr Bytes kLeastOwnSegment = 10 * kMiB;
constexpr Bytes kAddressSpace = Bytes{1} << 48;

Bytes segment_for(Bytes size) {
  return size > kTorchLargestSmall && size < kLeastOwnSegment ? kLargeSegment
                                                              : round_up(size, kSmallSegment);
}

class TorchModel : public AllocatorModel {
 public:
  using AllocatorModel::AllocatorModel;

  BlockId allocate(Bytes size) final {
    size = round_up(std::max<Bytes>(size, 1), kUnit);
    const bool small = size <= kTorchLargestSmall;
    const auto obtain = [&] {
      const bool allowed = segment_for(size) <= saturating_sub(rules_.limit, supply.reserved);
      return allowed ? from_device(size, small) : kNoBlock;
    };
    BlockId id = cached(size, small);
    // An oversize block serves only a request that nearly fills it.
    if (id != kNoBlock && (size < rules_.max_split ? heap_[id].size >= rules_.max_split
                                                   : heap_[id].size - size >= kLargeSegment)) {
      id = kNoBlock;
    }
    if (id == kNoBlock) id = obtain();
    if (id == kNoBlock && release_oversize(size, small)) id = obtain();
    if (id == kNoBlock) {
      flush();
      id = obtain();
    }
    if (id == kNoBlock) return id;
    const bool splits = small || rules_.kind == AllocatorRules::Kind::kExpandable ||
                        (size < rules_.max_split && heap_[id].size - size > kTorchLargestSmall);
    return heap_.change(id, 0, splits ? size : heap_[id].size, State::kLive);
  }

  void flush() final {
    for (const BlockId id : heap_.free_blocks()) release(id);
  }

  std::vector<BlockId> restore(std::span<const Region> regions, std::span<const Region> chunks,
                               std::optional<Bytes> /*next_region*/) final {
    std::vector<BlockId> ids(chunks.size(), kNoBlock);
    std::vector<Region> in_order(regions.begin(), regions.end());
    if (rules_.kind == AllocatorRules::Kind::kExpandable)
      std::ranges::sort(in_order, {}, &Region::address);
    for (const Region& region : in_order) {
      const auto first = std::ranges::lower_bound(chunks, region.address, {}, &Region::address);
      const bool has_chunk = first != chunks.end() && first->address - region.address < region.size;
      const BlockId free = adopt(
          region, has_chunk ? first->size <= kTorchLargestSmall : could_be_only_small(region.size));
      if (free != kNoBlock) heap_.place(free, chunks, ids);
      supply.peak = supply.reserved += region.size;
    }
    return ids;
  }

 protected:
  virtual BlockId cached(Bytes size, bool small) { return heap_.best_fit(size, small); }

  // These two return a free block.
  virtual BlockId from_device(Bytes size, bool small) {
    const Bytes segment = segment_for(size);
    return supply.take(segment) ? adopt({supply.place(segment), segment}, small) : kNoBlock;
  }
  virtual BlockId adopt(const Region& region, bool small) {
    return heap_.add_region(region, State::kFree, small, rules_.prefers_older ? ++segments_ : 0);
  }

  // Gives back what it can of a free block.
  virtual void release(BlockId id) {
    if (!heap_[id].is_whole_region()) return;
    supply.give_back(heap_[id].size);
    heap_.remove_region(id);
  }

  [[nodiscard]] virtual bool could_be_only_small(Bytes region) const {
    return region == kSmallSegment;
  }

 private:
  // One oversize block that is large enough, else the largest ones until they add up to that.
  bool release_oversize(Bytes size, bool small) {
    if (small || rules_.max_split == kUnbounded) return false;
    const Bytes wanted = std::max(size, rules_.max_split);
    if (const BlockId id = heap_.best_fit(wanted, false); id != kNoBlock) {
      release(id);
      return true;
    }
    std::vector<BlockId> oversize = heap_.free_blocks();
    std::erase_if(oversize, [&](BlockId id) { return heap_[id].size < rules_.max_split; });
    Bytes released = 0;
    for (; released < wanted && !oversize.empty(); oversize.pop_back()) {
      released += heap_[oversize.back()].size;
      release(oversize.back());
    }
    return released >= wanted;
  }

  int segments_ = 0;
};

// Small and large blocks each have one range of addresses, whose pages are mapped as needed.
class ExpandableModel : public TorchModel {
 public:
  using TorchModel::TorchModel;

 private:
  static Bytes page_of(bool small) { return small ? kSmallSegment : kLargeSegment; }

  // A block counts as large as it could grow to be.
  BlockId cached(Bytes size, bool small) override {
    const auto reach = [&](BlockId id) {
      const Heap::Block& block = heap_[id];
      return block.size + (heap_.is(block.next, State::kUnmapped) ? heap_[block.next].size : 0);
    };
    BlockId best = heap_.best_fit(size, small);
    while (best != kNoBlock) {
      const BlockId next = heap_.next_listed(best);
      if (next == kNoBlock || reach(next) >= reach(best)) break;
      best = next;
    }
    return best;
  }

  BlockId from_device(Bytes size, bool small) override {
    if (!bases_.at(small ? 1 : 0)) open_range(small, supply.place(kAddressSpace));
    BlockId id = lowest_room(size, small);
    if (heap_.is(id, State::kUnmapped)) id = map(id, size);
    while (id != kNoBlock && heap_[id].size < size) id = map(heap_[id].next, size - heap_[id].size);
    return id;
  }

  BlockId adopt(const Region& region, bool small) override {
    open_range(small, region.address);
    BlockId end = heap_.first_unmapped(small);
    if (end == kNoBlock) return kNoBlock;
    while (heap_.next_listed(end) != kNoBlock) end = heap_.next_listed(end);
    const Bytes offset = region.address - heap_[end].address;
    if (offset >= heap_[end].size || region.size == 0) return kNoBlock;
    return heap_.change(end, offset, std::min(region.size, heap_[end].size - offset), State::kFree);
  }

  void release(BlockId id) override {
    const Heap::Block& block = heap_[id];
    const Bytes page = page_of(block.small);
    const Bytes start = block.address - *bases_.at(block.small ? 1 : 0);
    const Bytes from = round_up(start, page);
    const Bytes to = (start + block.size) / page * page;
    if (from >= to) return;
    supply.give_back(to - from);
    heap_.change(id, from - start, to - from, State::kUnmapped);
  }

  [[nodiscard]] bool could_be_only_small(Bytes region) const override {
    return region % kLargeSegment != 0;
  }

  void open_range(bool small, Address address) {
    std::optional<Address>& base = bases_.at(small ? 1 : 0);
    if (base) return;
    base = address;
    heap_.add_region({address, kAddressSpace}, State::kUnmapped, small);
  }

  // Where a row of free and unmapped blocks is long enough.
  BlockId lowest_room(Bytes size, bool small) {
    for (BlockId gap = heap_.first_unmapped(small); gap != kNoBlock; gap = heap_.next_listed(gap)) {
      BlockId first = gap;
      if (heap_.is(heap_[first].previous, State::kFree)) first = heap_[first].previous;
      Bytes room = 0;
      for (BlockId id = first; room < size && id != kNoBlock && !heap_.is(id, State::kLive);
           id = heap_[id].next) {
        room += heap_[id].size;
      }
      if (room >= size) return first;
    }
    return kNoBlock;
  }

  BlockId map(BlockId unmapped, Bytes size) {
    const Heap::Block& block = heap_[unmapped];
    const Bytes bytes = std::min(block.size, round_up(size, page_of(block.small)));
    return supply.take(bytes) ? heap_.change(unmapped, 0, bytes, State::kFree) : kNoBlock;
  }

  std::array<std::optional<Address>, 2> bases_;
};

}  // namespace

std::unique_ptr<AllocatorModel> make_torch_model(const AllocatorRules& rules) {
  if (rules.kind == AllocatorRules::Kind::kExpandable) {
    return std::make_unique<ExpandableModel>(rules);
  }
  return std::make_unique<TorchModel>(rules);
}

}  // namespace oomtape
