#include "libshim/stacks/native_stacks.h"

#include <array>
#include <limits>

#include "libshim/base/hash.h"
#include "libshim/base/pages.h"
#include "libshim/loader/modules.h"
#include "libshim/thread_state.h"

namespace oomtape::shim {
namespace {

constexpr int kSlotBits = 17;
constexpr std::size_t kSlots = std::size_t{1} << kSlotBits;
constexpr std::size_t kMostEntries = kSlots / 2;
constexpr std::uintptr_t kWord = sizeof(std::uintptr_t);
constexpr std::uintptr_t kDeepest = std::numeric_limits<WalkMemo::Slot>::max();

}  // namespace

NativeStacks::NativeStacks(Catalog& catalog)
    : catalog_(catalog),
      slots_(map_array<std::atomic<Entry*>>(kSlots)),
      entries_(slots_ != nullptr ? map_array<Entry>(kMostEntries) : nullptr) {
  if (!start_unwinder()) {
    catalog.note("Stacks have one frame, as libunwind.so.8 was not found. Install libunwind8.");
  }
}

StackId NativeStacks::capture(const Caller& caller) {
  // The hook's own frame has the caller's bp there, so that is a slot like any other.
  const std::uintptr_t base = caller.sp - 2 * kWord;
  const std::uintptr_t depth = this_thread.stack_high - base;
  if (base < this_thread.stack_low || base >= this_thread.stack_high || depth > kDeepest ||
      entries_ == nullptr || unloading_ != 0) {
    return walk_with_libunwind(caller);
  }
  const WalkMemo::Start start{caller.ip, base, depth, generation_};
  const StackId known = memo_.recall(start);
  return known != StackId{} ? known : walk(caller, start);
}

[[gnu::noinline]] StackId NativeStacks::walk(const Caller& caller, const WalkMemo::Start& start) {
  std::array<FrameId, kMostFrames> frames;
  std::array<WalkMemo::Slot, WalkMemo::kLongestWalk> slots;
  static_assert(WalkMemo::kLongestWalk >= 2 * kMostFrames);
  std::size_t count = 0;
  std::size_t slot_count = 0;
  const auto read = [&](std::uintptr_t address, WalkMemo::Slot flags) {
    slots[slot_count++] = static_cast<WalkMemo::Slot>(address - start.base) | flags;
    return *reinterpret_cast<const std::uintptr_t*>(address);
  };
  std::uintptr_t bp_address = start.base;
  for (Caller frame = caller; Entry* entry = entry_for(frame.ip);) {
    Known known = entry->known.load(std::memory_order_acquire);
    if (known.rule.kind == StepRule::kUnknown) {
      frame.bp = *reinterpret_cast<const std::uintptr_t*>(bp_address);
      known = learn(*entry, frame);
    }
    frames[count++] = known.frame;
    const StepRule rule = known.rule;
    if (rule.kind == StepRule::kOutermost || count == frames.size()) {
      const StackId stack = catalog_.stack({frames.data(), count});
      memo_.remember(start, {slots.data(), slot_count}, stack);
      return stack;
    }
    if (rule.kind == StepRule::kOther) break;

    const std::uintptr_t top =
        (rule.kind == StepRule::kFromSp ? frame.sp : read(bp_address, WalkMemo::kHoldsPointer)) +
        rule.frame_words * kWord;
    const std::uintptr_t saved_bp = rule.saved_bp_words * kWord;
    if (top < frame.sp + std::max(kWord, saved_bp) || top > start.base + start.depth ||
        top % kWord != 0) {
      break;
    }
    if (saved_bp != 0) bp_address = top - saved_bp;
    frame = {read(top - kWord, 0), top};
  }
  return walk_with_libunwind(caller);
}

[[gnu::noinline]] StackId NativeStacks::walk_with_libunwind(const Caller& caller) {
  std::array<FrameId, kMostFrames> out;
  const UnwindScope scope;
  const bool stale = unloading_ != 0 || entries_ == nullptr;
  if (stale) forget_unloaded_code(scope);
  std::array<std::uintptr_t, kMostFrames> addresses;
  const std::size_t count = unwind(scope, caller, addresses);
  for (std::size_t i = 0; i < count; ++i) {
    Entry* entry = stale ? nullptr : entry_for(addresses[i]);
    Known known = entry != nullptr ? entry->known.load() : Known{};
    out[i] = known.frame;
    if (out[i] != FrameId{}) continue;
    bool in_module = false;
    out[i] = identify(scope, addresses[i], in_module);
    if (entry != nullptr && in_module) entry->known.compare_exchange_strong(known, {out[i], {}});
  }
  return catalog_.stack({out.data(), count});
}

std::atomic<NativeStacks::Entry*>& NativeStacks::slot_for(std::uintptr_t ip) {
  for (std::size_t i = ip * kGoldenRatio >> (64 - kSlotBits);; i = (i + 1) % kSlots) {
    const Entry* entry = slots_[i].load(std::memory_order_acquire);
    if (entry == nullptr || entry->ip == ip) return slots_[i];
  }
}

inline NativeStacks::Entry* NativeStacks::entry_for(std::uintptr_t ip) {
  Entry* entry = slot_for(ip).load(std::memory_order_acquire);
  if (entry != nullptr && entry->ip == ip) [[likely]] {
    return entry;
  }
  const Lock lock(mutex_);
  std::atomic<Entry*>& slot = slot_for(ip);
  if (slot == nullptr && entry_count_ < kMostEntries) {
    entries_[entry_count_].ip = ip;
    slot = &entries_[entry_count_++];
  }
  return slot;
}

[[gnu::noinline]] NativeStacks::Known NativeStacks::learn(Entry& entry, const Caller& frame) {
  const UnwindScope scope;
  bool in_module = false;
  Known known{identify(scope, frame.ip, in_module), {.kind = StepRule::kOther}};
  // Generated code comes and goes unannounced, so nothing is remembered about it.
  if (!in_module) return known;
  known.rule = learn_step_rule(scope, frame);
  entry.known.store(known, std::memory_order_release);
  return known;
}

FrameId NativeStacks::identify(const UnwindScope& /*scope*/, std::uintptr_t ip, bool& in_module) {
  const auto module = module_at(ip - 1);
  in_module = module.has_value();
  if (!module) return catalog_.frame({}, ip);
  Path path;
  return catalog_.frame(catalog_.module(describe_module(*module, path)), ip);
}

void NativeStacks::end_unload(bool unloaded) {
  if (unloaded) {
    forget_unloaded_code(UnwindScope());
    for (Entry& entry : std::span(entries_, entry_count_)) entry.known = Known{};
    ++generation_;
  }
  --unloading_;
}

}  // namespace oomtape::shim
