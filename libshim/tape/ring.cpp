#include "libshim/tape/ring.h"

#include <algorithm>
#include <cstring>

#include "libshim/base/pages.h"

namespace oomtape::shim {
namespace {

constexpr std::uint64_t kSmallestExtent = 32 << 10;
constexpr std::uint64_t kLargestExtent = 8 << 20;
constexpr std::uint64_t kMostHistory = 48;  // heads, for each series
constexpr std::uint64_t kLeastHistory = 2;
constexpr std::uint64_t kHistoryShare = 4;  // all heads together take a quarter of the ring

bool is_history(const Chain& chain) { return chain.number % chain.series->stride == 0; }

std::uint32_t blocks_to_keep(const Chain& chain) {
  if (chain.number == 0 || chain.number + 1 >= chain.series->newest->number) return chain.taken;
  if (chain.pins > 0) return std::max(chain.pinned, chain.head.load());
  return is_history(chain) ? chain.head.load() : 0;
}

void add_pin(Chain& chain, std::uint32_t blocks) {
  chain.pinned = chain.pins++ == 0 ? blocks : std::max(chain.pinned, blocks);
}

}  // namespace

Ring::Ring(const TapeFile& file, std::span<layout::Block> blocks, std::uint64_t limit)
    : file_(file), status_(*reinterpret_cast<layout::Status*>(blocks.data())), limit_(limit) {
  status_.magic = layout::kStatusMagic;
  if (!add_free(blocks.subspan(1))) stop();
}

void Ring::stop() {
  if (std::atomic_ref(status_.losses[layout::kStopped]).exchange(1) == 0) {
    say("recording stops, and the job goes on: cannot extend %s: %m", file_.path());
  }
}

bool Ring::abandon_if_at(const void* address) {
  const auto blank = [](const void* in_page) {
    const auto page = reinterpret_cast<std::uintptr_t>(in_page) & ~(page_size() - 1);
    return mmap(reinterpret_cast<void*>(page), page_size(), PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  };
  if (!file_.maps(address) || !blank(address)) return false;
  const auto stopped = reinterpret_cast<std::uintptr_t>(&status_.losses[layout::kStopped]);
  if (!try_to_overwrite(stopped) && blank(&status_)) try_to_overwrite(stopped);
  if (!abandoned_.exchange(true)) {
    say("recording stops, and the job goes on: %s was cut short, or its file system failed",
        file_.path());
  }
  return true;
}

Chain* Ring::open(layout::ChainKind kind, Series* series) {
  const Lock lock(mutex_);
  if (stopped()) return nullptr;
  if (spare_chains_ == nullptr) {
    constexpr std::size_t kBatch = 128;
    Chain* batch = map_array<Chain>(kBatch);
    if (batch == nullptr) {
      stop();
      return nullptr;
    }
    for (Chain& chain : std::span(batch, kBatch)) recycle(&chain);
  }
  Chain* chain = std::exchange(spare_chains_, spare_chains_->newer);
  new (chain) Chain{.id = new_chain_id(), .kind = kind, .series = series};
  if (series != nullptr) {
    chain->number = series->newest != nullptr ? series->newest->number + 1 : 0;
    series->newest = chain;
    Chain** end = &oldest_;
    while (*end != nullptr) end = &(*end)->newer;
    *end = chain;
    thin_history(*series);
  }
  return chain;
}

bool Ring::extend(Chain& chain, std::uint32_t wanted) {
  const Lock lock(mutex_);
  if (stopped()) return false;
  if (free_ == nullptr && !find_room()) {
    stop();
    return false;
  }
  for (; wanted > 0 && free_ != nullptr; --wanted, ++chain.taken) {
    BlockLink* link = std::exchange(free_, free_->next);
    link->next = nullptr;
    link->previous = chain.last;
    (chain.last != nullptr ? chain.last->next : chain.first) = link;
    chain.last = link;
  }
  return true;
}

void Ring::close(Chain* chain) {
  if (chain == nullptr) return;
  const Lock lock(mutex_);
  shorten(*chain, 0);
  recycle(chain);
}

void Ring::pin(Chain& chain, std::uint32_t blocks) {
  const Lock lock(mutex_);
  add_pin(chain, blocks);
}

Chain* Ring::pin_now(Series& series, std::uint64_t& sequence) {
  const Lock lock(mutex_);
  // In this order, `used` covers at least the events that `sequence` counts.
  sequence = series.sequence.load(std::memory_order_acquire);
  if (series.newest != nullptr) add_pin(*series.newest, series.newest->used);
  return series.newest;
}

void Ring::unpin(Chain* chain) {
  if (chain == nullptr) return;
  const Lock lock(mutex_);
  --chain->pins;
}

bool Ring::add_free(std::span<layout::Block> blocks) {
  BlockLink* links = blocks.empty() ? nullptr : map_array<BlockLink>(blocks.size());
  if (links == nullptr) return false;
  for (std::size_t i = blocks.size(); i-- > 0;) {
    links[i] = {&blocks[i], free_, nullptr};
    free_ = &links[i];
  }
  std::atomic_ref(status_.file_size) = file_.size();
  return true;
}

bool Ring::grow(std::uint64_t bytes, TapeFile::Need need) {
  return add_free(file_.grow(std::clamp(bytes, kSmallestExtent, kLargestExtent), need));
}

bool Ring::find_room() {
  const std::uint64_t size = file_.size();
  if (size + kSmallestExtent <= limit_) {
    if (grow(std::min(size / 2, limit_ - size), TapeFile::Need::kHistory)) return true;
    limit_ = size;
  }
  return reclaim_oldest() || grow(size / 16, TapeFile::Need::kEssential) ||
         grow(kSmallestExtent, TapeFile::Need::kEssential);
}

bool Ring::reclaim_oldest() {
  for (Chain** link = &oldest_; *link != nullptr; link = &(*link)->newer) {
    Chain& chain = **link;
    const std::uint32_t keep = blocks_to_keep(chain);
    if (keep >= chain.taken) continue;
    shorten(chain, keep);
    if (keep == 0) {
      *link = chain.newer;
      recycle(&chain);
    }
    return true;
  }
  return false;
}

// From the end, so that what a kill leaves is still the start of the chain.
void Ring::shorten(Chain& chain, std::uint32_t blocks) {
  for (; chain.taken > blocks; --chain.taken) {
    BlockLink* link = std::exchange(chain.last, chain.last->previous);
    // Pairs with a reader's second look at the id: it is stored before the block is rewritten.
    std::atomic_ref(link->block->header.chain) = 0;
    link->next = std::exchange(free_, link);
  }
  (chain.last != nullptr ? chain.last->next : chain.first) = nullptr;
}

void Ring::recycle(Chain* chain) { chain->newer = std::exchange(spare_chains_, chain); }

void Ring::thin_history(Series& series) {
  std::uint64_t blocks = 0;
  for (const Chain* chain = oldest_; chain != nullptr; chain = chain->newer) {
    if (is_history(*chain)) blocks += chain->head;
  }
  const std::uint64_t heads = series.newest->number / series.stride;
  if (heads > kMostHistory || (heads > kLeastHistory && blocks > limit_blocks() / kHistoryShare)) {
    series.stride *= 2;
  }
}

}  // namespace oomtape::shim
