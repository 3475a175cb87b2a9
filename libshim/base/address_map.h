#pragma once

#include <algorithm>
#include <cstdint>

#include "libshim/base/hash.h"
#include "libshim/base/pages.h"

namespace oomtape::shim {

// A hash table from addresses or handles to plain values. It makes a system call only to grow.
// The caller locks. Keys are never 0, and adding one invalidates pointers to values.
//
// The values lie together, apart from the sparse index, and the place that was freed last is used
// first. So a job that keeps replacing a few of them touches little memory.
template <class Value>
class AddressMap {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  Value* find(std::uint64_t key) {
    const Slot* slot = slot_of(key);
    return slot != nullptr ? &items_[slot->item].value : nullptr;
  }

  // The place for the value of a key that is not there, to be overwritten. Null if there is no
  // memory for it.
  Value* add(std::uint64_t key) {
    if (spare_ == 0 && !extend()) return nullptr;
    const std::uint32_t item = std::exchange(spare_, items_[spare_].next_spare);
    items_[item].key = key;
    index({hash(key), item});
    ++size_;
    return &items_[item].value;
  }

  // Replaces any earlier value. False if there is no memory for it.
  bool put(std::uint64_t key, const Value& value) {
    Value* place = find(key);
    if (place == nullptr) place = add(key);
    if (place != nullptr) *place = value;
    return place != nullptr;
  }

  // Whether it was there. `before(value)` sees the table as it was, and must not change it.
  template <class Before>
  bool erase(std::uint64_t key, const Before& before) {
    Slot* slot = slot_of(key);
    if (slot == nullptr) return false;
    Item& item = items_[slot->item];
    before(item.value);
    item.key = 0;
    item.next_spare = std::exchange(spare_, slot->item);
    --size_;
    auto hole = static_cast<std::uint32_t>(slot - slots_);
    for (std::uint32_t i = (hole + 1) & mask_; slots_[i].item != 0; i = (i + 1) & mask_) {
      if (((i - slots_[i].hash) & mask_) >= ((i - hole) & mask_)) {
        slots_[std::exchange(hole, i)] = slots_[i];
      }
    }
    slots_[hole].item = 0;
    return true;
  }
  void erase(std::uint64_t key) {
    erase(key, [](const Value&) {});
  }

  // `visit(key, value)` may erase entries.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (std::uint32_t i = 1; i <= last_item_; ++i) {
      if (items_[i].key != 0) visit(std::uint64_t{items_[i].key}, items_[i].value);
    }
  }

 private:
  static constexpr std::size_t kSlotsPerItem = 4;
  static constexpr std::size_t kMostSlots = std::size_t{1} << 32;

  struct Slot {
    std::uint32_t hash;
    std::uint32_t item;  // 0 for none
  };
  struct Item {
    std::uint64_t key;  // 0 while it is spare
    std::uint32_t next_spare;
    Value value;
  };

  static std::uint32_t hash(std::uint64_t key) { return mix(key, 0); }

  Slot* slot_of(std::uint64_t key) {
    if (size_ == 0) return nullptr;
    const std::uint32_t wanted = hash(key);
    for (std::uint32_t i = wanted & mask_; slots_[i].item != 0; i = (i + 1) & mask_) {
      if (slots_[i].hash == wanted && items_[slots_[i].item].key == key) return &slots_[i];
    }
    return nullptr;
  }

  void index(Slot slot) {
    std::uint32_t i = slot.hash & mask_;
    while (slots_[i].item != 0) i = (i + 1) & mask_;
    slots_[i] = slot;
  }

  // Makes one more item spare.
  [[gnu::noinline]] bool extend() {
    const std::size_t slot_count = slots_ != nullptr ? std::size_t{mask_} + 1 : 0;
    if (last_item_ + 1 >= slot_count / kSlotsPerItem && !grow(slot_count)) return false;
    spare_ = ++last_item_;
    return true;
  }

  bool grow(std::size_t old_count) {
    const std::size_t count = std::max<std::size_t>(2 * old_count, 512);
    Slot* slots = count <= kMostSlots ? map_array<Slot>(count) : nullptr;
    Item* items = slots != nullptr ? map_array<Item>(count / kSlotsPerItem) : nullptr;
    if (items == nullptr) {
      unmap_array(slots, count);
      return false;
    }
    std::copy_n(items_, old_count / kSlotsPerItem, items);
    unmap_array(std::exchange(items_, items), old_count / kSlotsPerItem);
    unmap_array(std::exchange(slots_, slots), old_count);
    mask_ = count - 1;
    for (std::uint32_t i = 1; i <= last_item_; ++i) index({hash(items_[i].key), i});
    return true;
  }

  std::uint32_t size_ = 0;
  std::uint32_t spare_ = 0;  // the first of a list
  std::uint32_t last_item_ = 0;
  std::uint32_t mask_ = 0;
  Slot* slots_ = nullptr;
  Item* items_ = nullptr;  // counted from 1
};

}  // namespace oomtape::shim
