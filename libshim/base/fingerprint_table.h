// Remembers a word for a 64-bit fingerprint of whatever that word follows from.
//
// Thread-safe, with no lock. It may forget. It starts as one page and grows to 1 MiB, because the
// job's own work empties the processor's caches between two events, and each page then costs.
#pragma once

#include <atomic>
#include <cstdint>

#include "libshim/base/pages.h"

namespace oomtape::shim {

class FingerprintTable {
 public:
  // 0 for none. What was written before the word was put is visible.
  [[nodiscard]] std::uint64_t find(std::uint64_t fingerprint) const {
    const std::uint32_t capacity = capacity_.load(std::memory_order_relaxed);
    for (std::uint32_t i = 0; i < kReach && capacity != 0; ++i) {
      const Entry& entry = entry_at(fingerprint + i, capacity);
      const std::uint64_t word = entry.word.load(std::memory_order_acquire);
      if ((entry.check.load(std::memory_order_relaxed) ^ word) == fingerprint) [[likely]] {
        return word;
      }
      if (word == 0) break;
    }
    return 0;
  }

  // Replaces any earlier word.
  void put(std::uint64_t fingerprint, std::uint64_t word);

  // A 0 from `compute` is not remembered.
  template <class Compute>
  std::uint64_t get(std::uint64_t fingerprint, const Compute& compute) {
    std::uint64_t word = find(fingerprint);
    if (word == 0) [[unlikely]] {
      put(fingerprint, word = compute());
    }
    return word;
  }

 private:
  static constexpr std::uint32_t kLeastCapacity = 1 << 8;
  static constexpr std::uint32_t kMostCapacity = 1 << 16;
  static constexpr std::uint32_t kReach = 8;  // how far an entry may be from its place

  // `check` is the fingerprint XOR `word`, so that a pair that is torn matches nothing.
  struct Entry {
    std::atomic<std::uint64_t> check;
    std::atomic<std::uint64_t> word;
  };

  // Each capacity has a part of the array to itself, so a thread may go on with an old one.
  [[nodiscard]] Entry& entry_at(std::uint64_t place, std::uint32_t capacity) const {
    return entries_[capacity + (place & (capacity - 1))];
  }
  // Whether it took an empty entry.
  bool store(std::uint64_t fingerprint, std::uint64_t word, std::uint32_t capacity);
  void grow(std::uint32_t capacity);

  Entry* entries_ = map_array<Entry>(2 * std::size_t{kMostCapacity});
  std::atomic<std::uint32_t> capacity_ = entries_ != nullptr ? kLeastCapacity : 0;
  std::atomic<std::uint32_t> count_ = 0;
};

}  // namespace oomtape::shim
