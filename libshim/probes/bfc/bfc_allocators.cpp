#include "libshim/probes/bfc/bfc_allocators.h"

#include <algorithm>

namespace oomtape::shim {
namespace {

constinit std::atomic<BfcAllocator*> newest = nullptr;

int device_in_name(std::string_view name) {
  if (take_until(name, '_') != "GPU") return -1;
  return static_cast<int>(leading_number(name).value_or(-1));
}

}  // namespace

BfcAllocator* BfcAllocator::find(const void* object) {
  BfcAllocator* allocator = newest.load(std::memory_order_acquire);
  while (allocator != nullptr && allocator->object_.load(std::memory_order_relaxed) != object) {
    allocator = allocator->next_;
  }
  return allocator;
}

[[gnu::noinline]] BfcAllocator* BfcAllocator::add(const void* object, const BfcSettings& settings,
                                                  bool seen_from_start) {
  auto* allocator = make_lasting<BfcAllocator>();
  if (allocator == nullptr) return nullptr;
  allocator->object_ = object;
  std::copy_n(settings.name.data(), std::min(settings.name.size(), allocator->name_.size() - 1),
              allocator->name_.data());
  allocator->limit_ = settings.limit;
  allocator->grows_ = settings.grows;
  allocator->next_ = newest;
  do {
    // A constructor replaces what was at its address, and two first requests must agree.
    if (BfcAllocator* earlier = find(object)) {
      if (!seen_from_start) return earlier;
      earlier->retire();
    }
  } while (!newest.compare_exchange_weak(allocator->next_, allocator));
  return allocator;
}

[[gnu::noinline]] BfcPool* BfcAllocator::begin_use(Recorder& recorder, bool options_checked) {
  BfcPool* state = state_;
  if (state == nullptr || state->recorder != &recorder) {
    auto* fresh = make_lasting<BfcPool>();
    if (fresh == nullptr) return nullptr;
    fresh->recorder = &recorder;
    fresh->device_by_name = device_in_name(name_.data());
    if (state_.compare_exchange_strong(state, fresh)) state = fresh;
  }
  const Pool* pool = recorder.tape.pools.get(state->pool, [&](Message& fields) {
    fields.bytes(wire::Pool::name, name_.data())
        .number(wire::Pool::allocator, wire::ALLOCATOR_BFC)
        .number(wire::Pool::limit, limit_);
    if (grows_ && options_checked) fields.number(wire::Pool::grows, *grows_ ? 1 : 0);
    if (used_.exchange(true)) fields.number(wire::Pool::joined_late, 1);
  });
  return pool != nullptr ? state : nullptr;
}

}  // namespace oomtape::shim
