#include "libshim/stacks/walk_memo.h"

#include <algorithm>
#include <array>

#include "libshim/base/hash.h"
#include "libshim/base/pages.h"

namespace oomtape::shim {
namespace {

constexpr std::size_t kMostSlots = 1 << 20;

// A random odd factor for each slot of a run. Two rows of words have the same sum of products with
// a chance of 2^(n-63), where n is the lowest bit in which they differ.
constexpr auto kFactors = [] {
  std::array<std::uint64_t, WalkMemo::kLongestWalk> factors{};
  std::uint64_t state = 0;
  for (std::uint64_t& factor : factors) factor = mix(mix(state += kGoldenRatio, 0), 1) | 1;
  return factors;
}();

std::uint64_t fingerprint_of(const WalkMemo::Start& start) {
  return mix(start.ip, start.generation << 32 | start.depth);
}

}  // namespace

WalkMemo::WalkMemo() : slots_(map_array<Slot>(kMostSlots)) {}

inline std::uint64_t WalkMemo::read_run(std::uint64_t fingerprint, Next run,
                                        std::uintptr_t base) const {
  const Slot* slots = slots_ + run.index();
  const std::size_t length = run.length();
  const auto add_up = [length](const auto& word) {
    std::uint64_t even = length % 2 * kFactors[length - 1] * word(length - 1);
    std::uint64_t odd = 0;
#pragma GCC unroll 2
    for (std::size_t i = 1; i < length; i += 2) {
      even += kFactors[i - 1] * word(i - 1);
      odd += kFactors[i] * word(i);
    }
    return even + odd;
  };
  const auto at = [base](Slot slot) {
    return *reinterpret_cast<const std::uintptr_t*>(base + slot);
  };
  // Pointers count from the base, so that threads share what they learn.
  const auto relative = [&](std::size_t i) {
    const Slot is_pointer = slots[i] & kHoldsPointer;
    return at(slots[i] - is_pointer) - is_pointer * base;
  };
  const std::uint64_t sum =
      run.has_pointers() ? add_up(relative) : add_up([&](std::size_t i) { return at(slots[i]); });
  return mix(sum, fingerprint + run.bits);
}

StackId WalkMemo::recall(const Start& start) const {
  for (std::uint64_t fingerprint = fingerprint_of(start);;) {
    const Next next = find(fingerprint);
    if (next.length() == 0) return StackId{next.index()};
    fingerprint = read_run(fingerprint, next, start.base);
  }
}

void WalkMemo::remember(const Start& start, std::span<const Slot> slots, StackId stack) {
  if (slots_ == nullptr) return;
  std::uint64_t fingerprint = fingerprint_of(start);
  while (!slots.empty()) {
    Next run = find(fingerprint);
    const auto known = slots_of(run);
    const auto shared = known.first(std::ranges::mismatch(known, slots).in1 - known.begin());
    run = shared.empty() ? keep_run(slots) : run_at(run.index(), shared);
    if (run.length() == 0) return;
    if (run.length() != known.size() || shared.empty()) table_.put(fingerprint, run.bits);
    fingerprint = read_run(fingerprint, run, start.base);
    slots = slots.subspan(run.length());
  }
  table_.put(fingerprint, raw(stack));
}

WalkMemo::Next WalkMemo::run_at(std::uint64_t index, std::span<const Slot> slots) {
  const bool has_pointers =
      std::ranges::any_of(slots, [](Slot slot) { return (slot & kHoldsPointer) != 0; });
  return {slots.size() << 48 | (has_pointers ? std::uint64_t{1} << 32 : 0) | index};
}

// A run is kept once, however often the stacks that use it are forgotten.
WalkMemo::Next WalkMemo::keep_run(std::span<const Slot> slots) {
  std::uint64_t fingerprint = 0;
  for (const Slot slot : slots) fingerprint = mix(fingerprint, slot);
  if (const Next kept = find(fingerprint); kept.length() != 0) return kept;
  const std::uint64_t index = slot_count_.fetch_add(slots.size());
  if (index + slots.size() > kMostSlots) return {};
  std::ranges::copy(slots, slots_ + index);
  const Next run = run_at(index, slots);
  table_.put(fingerprint, run.bits);
  return run;
}

}  // namespace oomtape::shim
