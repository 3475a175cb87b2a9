#include "libshim/base/fingerprint_table.h"

#include <span>

#include "libshim/base/hash.h"

namespace oomtape::shim {

void FingerprintTable::put(std::uint64_t fingerprint, std::uint64_t word) {
  const std::uint32_t capacity = capacity_;
  if (word == 0 || capacity == 0 || !store(fingerprint, word, capacity)) return;
  if (++count_ > capacity / 4 && capacity < kMostCapacity) grow(capacity);
}

bool FingerprintTable::store(std::uint64_t fingerprint, std::uint64_t word,
                             std::uint32_t capacity) {
  std::uint64_t step = 0;
  for (; step < kReach; ++step) {
    const Entry& entry = entry_at(fingerprint + step, capacity);
    if (entry.word == 0 || (entry.check ^ entry.word) == fingerprint) break;
  }
  if (step == kReach) step = mix(fingerprint, entry_at(fingerprint, capacity).check) % kReach;
  Entry& entry = entry_at(fingerprint + step, capacity);
  entry.check.store(fingerprint ^ word, std::memory_order_relaxed);
  return entry.word.exchange(word, std::memory_order_release) == 0;  // pairs with the load in find
}

// Other threads miss what has not been moved yet, and compute it again.
void FingerprintTable::grow(std::uint32_t capacity) {
  if (std::uint32_t old = capacity; !capacity_.compare_exchange_strong(old, 2 * capacity)) return;
  for (const Entry& entry : std::span(entries_ + capacity, capacity)) {
    if (const std::uint64_t word = entry.word) store(entry.check ^ word, word, 2 * capacity);
  }
}

}  // namespace oomtape::shim
