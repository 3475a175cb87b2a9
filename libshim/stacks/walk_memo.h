// Recognises a stack that was walked before, without walking it.
//
// A walk reads a row of stack slots: return addresses, and the saved frame pointers that it
// follows. Where each slot is depends only on what the earlier ones held. So if the same slots hold
// the same words again, the walk would end the same way, with alloca or without. The memo reads a
// whole run of slots at once, and looks up a 64-bit fingerprint of all that it has read, which
// gives the next run or the stack. Where stacks turn out to part within a run, the run is cut
// there.
//
// Thread-safe, with no lock. It may forget.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "libshim/base/fingerprint_table.h"
#include "libshim/tape/catalog.h"

namespace oomtape::shim {

class WalkMemo {
 public:
  // In bytes from Start::base, plus kHoldsPointer if the word there points into the stack.
  using Slot = std::uint32_t;
  static constexpr Slot kHoldsPointer = 1;
  static constexpr std::size_t kLongestWalk = 512;  // slots

  struct Start {
    std::uintptr_t ip;
    std::uintptr_t base;
    std::uintptr_t depth;      // from `base` to the stack's end; all slots lie within it
    std::uint64_t generation;  // of the loaded code
  };

  WalkMemo();

  [[nodiscard]] StackId recall(const Start& start) const;
  void remember(const Start& start, std::span<const Slot> slots, StackId stack);

 private:
  // A run of `length` slots from slots_[index], or with a length of 0, a stack's id.
  struct Next {
    [[nodiscard]] std::uint32_t index() const { return static_cast<std::uint32_t>(bits); }
    [[nodiscard]] std::size_t length() const { return bits >> 48; }
    [[nodiscard]] bool has_pointers() const { return (bits >> 32 & 1) != 0; }

    std::uint64_t bits = 0;
  };

  [[nodiscard]] Next find(std::uint64_t fingerprint) const { return {table_.find(fingerprint)}; }
  [[nodiscard]] std::span<const Slot> slots_of(Next run) const {
    return {slots_ + (run.length() != 0 ? run.index() : 0), run.length()};
  }
  static Next run_at(std::uint64_t index, std::span<const Slot> slots);
  Next keep_run(std::span<const Slot> slots);
  [[nodiscard]] std::uint64_t read_run(std::uint64_t fingerprint, Next run,
                                       std::uintptr_t base) const;

  FingerprintTable table_;
  Slot* slots_;
  std::atomic<std::uint64_t> slot_count_ = 0;
};

}  // namespace oomtape::shim
