#include "libshim/probes/bfc/bfc_pool.h"

#include "libshim/base/guarded_call.h"
#include "libshim/probes/bfc/bfc_allocators.h"
#include "libshim/probes/driver/driver_pools.h"

namespace oomtape::shim {
namespace {

std::uint64_t as_number(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// A request in progress.
struct Work : FrameworkRequest {
  Work(Recorder& owner, BfcPool& pools, const BfcRequest& asked, const SiteParts& parts,
       const Step& step)
      : recorder(owner), state(pools), request(asked) {
    pool = state.pool;
    origin = recorder.origin(request.caller, parts, step);
  }

  Recorder& recorder;
  BfcPool& state;
  const BfcRequest& request;
  Pool::Held* held = nullptr;  // during an attempt
  int attempts = 0;
  bool dumped = false;
  RefusalId refusal{};
  std::uint64_t served_at = 0;

  template <class Action>
  void with_pool(const Action& action) {
    if (held != nullptr) return action(*held);
    Pool::Held hold(*pool);
    action(hold);
  }
};

constinit thread_local Work* current_work = nullptr;

Place place_of(const Work& work) { return work.state.place.load(std::memory_order_relaxed); }

// Its first call to the driver shows where a pool has its memory, and a region that came from no
// such call is the host's.
[[gnu::noinline]] void learn_place(Work& work, std::optional<Place> place) {
  if (!place || work.state.placed.exchange(true)) return;
  work.state.place = *place;
  Message fields;
  fields.number(wire::Pool::memory, place->memory);
  if (place->device >= 0) fields.number(wire::Pool::device, place->device);
  work.recorder.tape.pools.amend(*work.pool, fields);
}

[[gnu::noinline]] void record_refusal(Work& work, Pool::Held& held) {
  learn_place(work, work.region_place);
  const bool dispensable = work.request.dispensable.value_or(false);
  Message fields;
  fields.number(wire::Refusal::dispensable, dispensable ? 1 : 0).number(wire::Refusal::waiting, 1);
  work.refusal =
      work.recorder.tape.refusals.open(held, work.request.size, work.origin, dispensable, fields);
}

void record_chunk(Work& work, Pool::Held& held, const void* address) {
  work.served_at = held.allocate(
      {as_number(address), work.request.size, work.request.allocated_size(address)}, work.origin);
}

[[gnu::noinline]] void describe_device(Work& work) {
  DriverPools* pools = Driver::loaded() ? DriverPools::of(work.recorder) : nullptr;
  if (pools == nullptr) return;
  Message fields;
  pools->devices.describe_at_refusal(work.state.likely_device(), fields,
                                     /*with_users=*/!work.request.dispensable.value_or(false));
  work.recorder.tape.refusals.amend(work.refusal, fields);
}

[[gnu::noinline]] void settle(Work& work, bool served) {
  const bool dispensable = work.request.dispensable.value_or(work.attempts == 1 && !work.dumped);
  RefusalLog& refusals = work.recorder.tape.refusals;
  Message fields;
  fields.number(wire::Refusal::waiting, 0);
  if (dispensable) fields.number(wire::Refusal::dispensable, 1);
  if (served) fields.number(wire::Refusal::served, work.request.size);
  refusals.amend(work.refusal, fields);
  refusals.settle(work.refusal, served || dispensable);
  if (!served && !dispensable) this_thread.awaits_progress = work.refusal;
}

[[gnu::noinline]] void record_without_attempts(Work& work, const void* address) {
  if (!work.state.inexact.exchange(true)) {
    Message fields;
    work.recorder.tape.pools.amend(*work.pool, fields.number(wire::Pool::inexact_order, 1));
  }
  work.with_pool([&](Pool::Held& held) {
    address != nullptr ? record_chunk(work, held, address) : record_refusal(work, held);
  });
  if (address == nullptr) describe_device(work);
}

}  // namespace

[[gnu::noinline]] void bfc_construct(const void* allocator, const BfcSettings& settings,
                                     FunctionRef<void()> forward) {
  KeepErrno keep;
  BfcAllocator::add(allocator, settings, /*seen_from_start=*/true);
  keep.around(forward);
}

[[gnu::noinline]] void bfc_destroy(const void* allocator, FunctionRef<void()> forward) {
  if (BfcAllocator* known = BfcAllocator::find(allocator)) {
    const KeepErrno keep;
    Recorder* recorder = Recorder::enter_if_started();
    if (Pool* pool = recorder != nullptr ? known->pool_if_used(*recorder) : nullptr) {
      Pool::Held(*pool).clear({this_thread.id});
    }
    known->retire();
  }
  forward();
}

void* bfc_allocate(const BfcRequest& request, FunctionRef<void*()> forward) {
  // The overloads of AllocateRaw call one another. Nothing is returned for a size of 0.
  const bool nested =
      current_work != nullptr && current_work->request.allocator == request.allocator;
  Recorder* recorder = nested || request.size == 0 ? nullptr : Recorder::enter();
  if (recorder == nullptr) return forward();

  KeepErrno keep;
  void* address = nullptr;
  BfcAllocator* allocator = BfcAllocator::find(request.allocator);
  if (allocator == nullptr) {
    request.describe([&](const BfcSettings& settings) {
      allocator = BfcAllocator::add(request.allocator, settings, /*seen_from_start=*/false);
    });
  }
  BfcPool* state =
      allocator != nullptr ? allocator->use(*recorder, request.options_checked) : nullptr;
  if (state == nullptr) {
    recorder->tape.ring.count(layout::kLostEvents);
    keep.around([&] { address = forward(); });
    return address;
  }

  SiteParts parts;
  Step step;
  request.annotate(*recorder, parts, step);
  Work work(*recorder, *state, request, parts, step);
  const auto leave = [outer_work = current_work, outer_request = this_thread.request] {
    current_work = outer_work;
    this_thread.request = outer_request;
  };
  this_thread.request = current_work = &work;
  keep.around([&] { address = guarded_call(forward, leave); });
  leave();

  if (work.attempts == 0) record_without_attempts(work, address);
  if (work.refusal != RefusalId{}) settle(work, address != nullptr);
  if (address != nullptr) recorder->note_progress();
  if (const int device = place_of(work).device; device >= 0) {
    if (DriverPools* pools = DriverPools::of(*recorder)) {
      pools->devices.sample_if_due(device, work.served_at);
    }
  }
  return address;
}

void* bfc_attempt(const void* allocator, bool last, FunctionRef<void*()> forward) {
  Work* work = current_work;
  if (work == nullptr || work->request.allocator != allocator || work->held != nullptr) {
    return forward();
  }
  KeepErrno keep;
  void* address = nullptr;
  const bool first = work->attempts++ == 0;
  work->dumped = last;
  {
    Pool::Held held(*work->pool);
    work->held = &held;
    keep.around([&] { address = guarded_call(forward, [&] { held.abandon(); }); });
    work->held = nullptr;
    if (address != nullptr) {
      record_chunk(*work, held, address);
    } else if (first) {
      record_refusal(*work, held);
    } else if (last) {
      work->recorder.tape.refusals.last_attempt(held, work->refusal);
    }
  }
  if (address == nullptr && (first || last)) describe_device(*work);
  return address;
}

void bfc_free(const void* allocator, const void* address, FunctionRef<void()> forward) {
  Recorder* recorder = address != nullptr ? Recorder::enter_if_started() : nullptr;
  BfcAllocator* known = recorder != nullptr ? BfcAllocator::find(allocator) : nullptr;
  Pool* pool = known != nullptr ? known->pool_if_used(*recorder) : nullptr;
  if (pool == nullptr) return forward();
  KeepErrno keep;
  Pool::Held held(*pool);
  held.free(as_number(address), wire::KIND_PLAIN, {this_thread.id});
  keep.around([&] { guarded_call(forward, [&] { held.abandon(); }); });
}

[[gnu::noinline]] void bfc_add_region(const void* address, std::uint64_t size) {
  Work* work = current_work;
  if (work == nullptr || address == nullptr) return;
  const KeepErrno keep;
  learn_place(*work, work->region_place.value_or(Place{wire::MEMORY_HOST}));
  work->with_pool(
      [&](Pool::Held& held) { held.add_region(as_number(address), size, work->origin); });
}

[[gnu::noinline]] void bfc_remove_region(const void* address) {
  Work* work = current_work;
  if (work == nullptr) return;
  const KeepErrno keep;
  work->with_pool([&](Pool::Held& held) { held.remove_region(as_number(address), work->origin); });
}

[[gnu::noinline]] void bfc_regions_coalesce() {
  Work* work = current_work;
  if (work == nullptr || work->state.coalesces.exchange(true)) return;
  const KeepErrno keep;
  Message fields;
  work->recorder.tape.pools.amend(*work->pool, fields.number(wire::Pool::coalesces, 1));
}

[[gnu::noinline]] void bfc_annotate_refusal(
    FunctionRef<void(Recorder&, SiteParts&, Step&)> annotate) {
  Work* work = current_work;
  if (work == nullptr || work->held != nullptr || work->attempts != 1) return;
  const KeepErrno keep;
  SiteParts parts;
  Step step;
  annotate(work->recorder, parts, step);
  this_thread.request = nullptr;
  const SiteId site = work->recorder.origin(work->request.caller, parts, step).site;
  this_thread.request = work;
  if (site == work->origin.site || site == SiteId{}) return;
  work->recorder.tape.refusals.amend(work->refusal,
                                     Message().number(wire::Refusal::site, raw(site)));
}

}  // namespace oomtape::shim
