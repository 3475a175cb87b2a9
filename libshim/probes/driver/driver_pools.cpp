#include "libshim/probes/driver/driver_pools.h"

#include <cstdio>

#include "libshim/probes/host/host_memory.h"

namespace oomtape::shim {
namespace {

// Flushing a cache before a retry waits for the device, which can take this long.
constexpr std::uint64_t kRetryWindow = 10'000'000;  // microseconds

constinit PerTape<DriverPools> per_tape;
constinit thread_local std::size_t last_pool_index = 0;

// BFC asks again for 0.9 of the size, computed as a float and rounded up to 256.
bool is_back_off(std::uint64_t earlier, std::uint64_t size) {
  const std::uint64_t expected = earlier - earlier / 10;
  const std::uint64_t slack = 512 + earlier / 1'000'000;
  return size < earlier && size + slack >= expected && size <= expected + slack;
}

}  // namespace

DriverRequest in_current_context(const Driver& driver, wire::Memory memory,
                                 std::optional<std::uint64_t> size) {
  DriverRequest request{{memory}, size};
  driver.current_context(&request.context);
  if (memory == wire::MEMORY_DEVICE) driver.current_device(&request.place.device);
  return request;
}

Place place_of(const cu::AllocationProperties& properties) {
  if (properties.type == cu::kAllocationManaged) return {wire::MEMORY_MANAGED};
  if (properties.location_type != cu::kLocationDevice) return {wire::MEMORY_PINNED};
  return {wire::MEMORY_DEVICE, properties.location_id};
}

DriverPools* DriverPools::of(Recorder& recorder) { return per_tape.get(recorder); }

DriverPools* DriverPools::if_started() {
  Recorder* recorder = Recorder::enter_if_started();
  return recorder != nullptr ? of(*recorder) : nullptr;
}

DriverPools* DriverPools::after(const Call& call, cu::Result result) {
  if (result == cu::kSuccess || result == cu::kOutOfMemory) {
    Recorder* recorder = Recorder::enter();
    return recorder != nullptr ? of(*recorder) : nullptr;
  }
  if (Recorder* recorder = Recorder::current()) {
    recorder->tape.catalog.note("%s returned CUDA error %d, which is not \"out of memory\".",
                                facts_of(call.entry).name.data(), result);
  }
  return nullptr;
}

std::optional<std::size_t> DriverPools::index_of(Place place) {
  if (place.memory == wire::MEMORY_PINNED) return kPinned;
  if (place.memory == wire::MEMORY_MANAGED) return kManaged;
  if (Devices::is_valid(place.device)) return place.device;
  return {};
}

Pool* DriverPools::pool_at(std::size_t index) {
  return recorder.tape.pools.get(pools_[index], [&](Message& pool) {
    namespace field = wire::Pool;
    if (index == kPinned) {
      pool.bytes(field::name, "pinned").number(field::memory, wire::MEMORY_PINNED);
    } else if (index == kManaged) {
      pool.bytes(field::name, "managed").number(field::memory, wire::MEMORY_MANAGED);
    } else if (index == kImported) {
      pool.bytes(field::name, "imported")
          .number(field::memory, wire::MEMORY_DEVICE)
          .number(field::allocator, wire::ALLOCATOR_IMPORTED);
    } else {
      std::array<char, 32> name{};
      std::snprintf(name.data(), name.size(), "cuda:%zu", index);
      pool.bytes(field::name, name.data())
          .number(field::memory, wire::MEMORY_DEVICE)
          .number(field::device, index);
    }
  });
}

Pool* DriverPools::pool_for(Place place) {
  const auto index = index_of(place);
  if (!index) {
    recorder.tape.ring.count(layout::kLostEvents);
    return nullptr;
  }
  if (place.memory == wire::MEMORY_DEVICE) devices.introduce(place.device);
  if (this_thread.request != nullptr) this_thread.request->region_place = place;
  return pool_at(last_pool_index = *index);
}

std::uint64_t DriverPools::in_use(Place place) const {
  const auto index = index_of(place);
  const Pool* pool = index ? pools_[*index].load() : nullptr;
  return pool != nullptr ? pool->in_use() : 0;
}

void DriverPools::answer(const Call& call, cu::Result result, const DriverRequest& request,
                         const cu::Word* out) {
  if (result != cu::kSuccess) return refuse(call, request);
  if (*out == 0 && request.kind != wire::KIND_VIRTUAL) return;  // nothing was asked for
  Pool* pool = pool_for(request.place);
  if (pool == nullptr) return;
  Origin origin = recorder.origin(call.caller, request.parts);
  origin.stream = request.stream;
  const std::uint64_t size = request.size.value_or(0);
  const std::uint64_t now =
      Pool::Held(*pool).allocate({*out, size, size, request.kind, request.context}, origin);

  if (request.kind == wire::KIND_PLAIN || request.kind == wire::KIND_REGISTERED) {
    Trail::of(recorder).add_memory({*out, size});
  }
  if (this_thread.pending.pool == pool && request.kind != wire::KIND_VIRTUAL) {
    settle_pending(pool, size);
  }
  if (this_thread.request == nullptr) recorder.note_progress();
  devices.sample_if_due(request.place.device, now);
}

void DriverPools::note_mapped(std::uint64_t size) {
  if (const Pool* pool = this_thread.pending.pool) settle_pending(pool, size);
}

// Whether this refusal is one more try of the pending one, to which it is then added.
bool DriverPools::continues_pending(Pool* pool, const DriverRequest& request) {
  Tape& tape = recorder.tape;
  PendingRefusal& pending = this_thread.pending;
  const std::uint64_t now = tape.clock.now();
  const std::uint64_t size = request.size.value_or(0);
  if (pending.pool != pool || now - pending.last_time >= kRetryWindow) return false;
  Message fields;
  if (is_back_off(pending.last_size, size)) {
    fields.number(wire::Refusal::back_offs, size);
  } else if (request.kind == wire::KIND_STREAM_ORDERED && size == pending.last_size) {
    // The frameworks wait for the stream, or trim the pool, and ask again.
    devices.describe_at_refusal(request.place.device, fields, /*with_users=*/true);
    tape.refusals.last_attempt(Pool::Held(*pool), pending.id);
  } else {
    return false;
  }
  pending.last_size = size;
  pending.last_time = now;
  tape.refusals.amend(pending.id, fields);
  return true;
}

[[gnu::noinline]] void DriverPools::refuse(const Call& call, const DriverRequest& request) {
  namespace field = wire::Refusal;
  Pool* pool = pool_for(request.place);
  if (pool == nullptr || continues_pending(pool, request)) return;
  close_pending();

  Tape& tape = recorder.tape;
  PendingRefusal& pending = this_thread.pending;
  const std::uint64_t size = request.size.value_or(0);
  const FrameworkRequest* outer = this_thread.request;
  Message fields;
  fields.bytes(field::call, facts_of(call.entry).name).number(field::result, request.refused_with);
  if (outer != nullptr) fields.number(field::for_region_of, outer->pool->id());
  devices.describe_at_refusal(request.place.device, fields, /*with_users=*/outer == nullptr);
  if (request.place.memory != wire::MEMORY_DEVICE) describe_host_at_refusal(recorder, fields);
  const Origin origin = recorder.origin(call.caller, request.parts);
  Pool::Held held(*pool);
  pending = {tape.refusals.open(held, request.size, origin, outer != nullptr, fields), pool, size,
             tape.clock.now(), outer != nullptr};
  if (outer == nullptr) this_thread.awaits_progress = pending.id;
  if (request.size) {
    Trail::of(recorder).add_refusal({pending.id, pool, size, request.place.device, request.kind});
  }
}

// The thread has gone on: with `served` bytes from the pool, or with another refusal.
[[gnu::noinline]] void DriverPools::settle_pending(const Pool* pool,
                                                   std::optional<std::uint64_t> served) {
  Tape& tape = recorder.tape;
  const PendingRefusal pending = std::exchange(this_thread.pending, {});
  if (pending.pool == nullptr) return;
  const bool retried = pool == pending.pool && served &&
                       tape.clock.now() - pending.last_time < kRetryWindow &&
                       (*served == pending.last_size || is_back_off(pending.last_size, *served));
  if (retried) tape.refusals.amend(pending.id, Message().number(wire::Refusal::served, served));
  tape.refusals.settle(pending.id, retried || pending.for_region);
}

void DriverPools::import(const Call& call, const Allocation& allocation) {
  if (Pool* pool = pool_at(kImported)) {
    const Origin origin = recorder.origin(call.caller);
    Pool::Held(*pool).allocate(allocation, origin);
  }
}

Freed DriverPools::free(const Call& call, cu::Word address, wire::Kind kind, cu::Word stream) {
  Origin origin = recorder.origin(call.caller);
  origin.stream = stream;
  Freed freed;
  for (std::size_t tried = 0, i = last_pool_index; tried < pools_.size(); ++tried) {
    Pool* pool = pools_[i].load(std::memory_order_acquire);
    if (pool != nullptr && Pool::Held(*pool).free(address, kind, origin, &freed.allocation)) {
      last_pool_index = i;
      freed.pool = pool;
      break;
    }
    i = (i + 1) % pools_.size();
  }
  return freed;
}

void DriverPools::end_context(const Call& call, cu::Word context, std::uint64_t time) {
  if (context == 0) return;
  const Origin origin = recorder.origin(call.caller);
  for (Pool* pool : pools_) {
    if (pool == nullptr) continue;
    Pool::Held(*pool).free_all(
        [&](const LiveAllocation& live) { return live.owner == context && live.born <= time; },
        origin);
  }
}

}  // namespace oomtape::shim
