// What the driver has lately given or refused the calling thread. An allocator whose own calls for
// regions cannot be hooked is seen only afterwards, and its probe then claims them from here.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "libshim/tape/refusal_log.h"

namespace oomtape::shim {

class Recorder;

struct Extent {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  bool mapped = false;  // virtual memory, which grows and shrinks by pages

  [[nodiscard]] std::uint64_t end() const { return address + size; }
  [[nodiscard]] bool overlaps(const Extent& other) const {
    return address < other.end() && other.address < end();
  }
};

class Trail {
 public:
  struct Refused {
    RefusalId id{};
    Pool* pool = nullptr;
    std::uint64_t size = 0;
    int device = -1;
    wire::Kind kind = wire::KIND_PLAIN;
  };

  // The calling thread's.
  static Trail& of(const Recorder& recorder) {
    static constinit thread_local Trail trail;
    if (std::exchange(trail.recorder_, &recorder) != &recorder) trail.clear();
    return trail;
  }

  void add_memory(const Extent& extent) {
    Extent* last = !memory_.empty() ? &memory_.items[memory_.end - 1] : nullptr;
    if (last != nullptr && last->mapped && extent.mapped && last->end() == extent.address) {
      last->size += extent.size;
    } else {
      memory_.add(extent);
    }
  }
  void remove_memory(const Extent& gone) {
    Extent* items = memory_.items.data();
    const auto is_gone = [&](const Extent& extent) { return extent.overlaps(gone); };
    memory_.end = std::remove_if(items + memory_.begin, items + memory_.end, is_gone) - items;
  }
  void add_refusal(const Refused& refused) { refusals_.add(refused); }
  void clear() { memory_.begin = memory_.end = refusals_.begin = refusals_.end = 0; }

  [[nodiscard]] bool empty() const { return memory_.empty() && refusals_.empty(); }
  // Oldest first.
  [[nodiscard]] std::span<const Extent> memory() const { return memory_.view(); }
  [[nodiscard]] std::span<const Refused> refusals() const { return refusals_.view(); }

 private:
  // A window that slides along its array, so that items are seldom moved.
  template <class Item, std::size_t kMost>
  struct Latest {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::array<Item, 2 * kMost> items{};

    void add(const Item& item) {
      if (end - begin == kMost) ++begin;
      if (end == items.size()) {
        std::ranges::copy(view(), items.data());
        end -= std::exchange(begin, 0);
      }
      items[end++] = item;
    }
    [[nodiscard]] bool empty() const { return begin == end; }
    [[nodiscard]] std::span<const Item> view() const { return {items.data() + begin, end - begin}; }
  };

  const Recorder* recorder_ = nullptr;  // a forked child has another
  Latest<Extent, 16> memory_;
  Latest<Refused, 4> refusals_;
};

}  // namespace oomtape::shim
