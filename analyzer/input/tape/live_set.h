// A pool's live chunks during a replay, by age. A hash table takes several times as long.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "analyzer/input/by_number.h"

namespace oomtape {

// In the tape's own terms.
struct LiveChunk {
  std::uint64_t ordinal = 0;  // how many allocations came before
  std::uint64_t address = 0;
  std::uint64_t requested = 0;
  std::uint64_t size = 0;
  std::uint64_t site = 0;
  std::uint64_t born = 0;
  std::optional<std::int64_t> step;
  std::uint32_t kind = 0;
  bool freed = false;  // never in one that LiveSet gives out
};

// A pointer that it returns lasts until the next chunk is added.
class LiveSet {
 public:
  [[nodiscard]] std::size_t size() const { return chunks_.size() - freed_; }

  // Oldest first.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const LiveChunk& chunk : chunks_) {
      if (!chunk.freed) visit(chunk);
    }
  }

  [[nodiscard]] bool contains(std::uint64_t ordinal) const {
    const LiveChunk* chunk = find_by_number(chunks_, &LiveChunk::ordinal, ordinal);
    return chunk != nullptr && !chunk->freed;
  }

  // Replaces all. False if an ordinal is there twice.
  bool assign(std::vector<LiveChunk> chunks) {
    chunks_ = std::move(chunks);
    freed_ = 0;
    sort_by_number(chunks_, &LiveChunk::ordinal);
    return std::ranges::adjacent_find(chunks_, {}, &LiveChunk::ordinal) == chunks_.end();
  }

  // A chunk with only its ordinal, to be filled in. Null if that one is live already.
  LiveChunk* add(std::uint64_t ordinal) {
    if (!chunks_.empty() && ordinal <= chunks_.back().ordinal) return add_again(ordinal);
    if (freed_ > size() + kFewFreed) {
      std::erase_if(chunks_, [](const LiveChunk& each) { return each.freed; });
      freed_ = 0;
    }
    LiveChunk& chunk = chunks_.emplace_back();
    chunk.ordinal = ordinal;
    return &chunk;
  }

  // Returns its size, unless it is not live.
  std::optional<std::uint64_t> remove(std::uint64_t ordinal) {
    LiveChunk* chunk = find_by_number(chunks_, &LiveChunk::ordinal, ordinal);
    if (chunk == nullptr || chunk->freed) return std::nullopt;
    chunk->freed = true;
    ++freed_;
    return chunk->size;
  }

 private:
  static constexpr std::size_t kFewFreed = 256;

  // After a free that failed.
  [[gnu::noinline]] LiveChunk* add_again(std::uint64_t ordinal) {
    const auto place = std::ranges::lower_bound(chunks_, ordinal, {}, &LiveChunk::ordinal);
    if (place->ordinal != ordinal) return &*chunks_.insert(place, {ordinal});
    if (!place->freed) return nullptr;
    --freed_;
    return &(*place = {ordinal});
  }

  std::vector<LiveChunk> chunks_;  // by ordinal; the freed ones stay until they are most
  std::size_t freed_ = 0;
};

}  // namespace oomtape
