// Records a BFC allocator, however its calls are caught.
//
// The order is exact when the hooks reach each attempt, which is BFC's work under its own lock: the
// pool is held across attempts and frees, and never across the wait between attempts. Where they
// reach only whole requests, a chunk is recorded after its call, and the pool is marked inexact.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "libshim/base/function_ref.h"
#include "libshim/recorder.h"

namespace oomtape::shim {

struct BfcSettings {
  std::string_view name;
  std::optional<std::uint64_t> limit;
  std::optional<bool> grows;
};

// What a hook knows of a request before it forwards it.
struct BfcRequest {
  const void* allocator = nullptr;
  std::uint64_t size = 0;
  const Caller& caller;
  // Unknown where the attributes cannot be read: a request that BFC gives up on at once, and
  // without a dump, was then dispensable.
  std::optional<bool> dispensable;
  // For an allocator whose construction was not seen.
  FunctionRef<void(FunctionRef<void(const BfcSettings&)>)> describe;
  // Fills in the op, its tensor and its step, where the framework has them.
  FunctionRef<void(Recorder&, SiteParts&, Step&)> annotate;
  FunctionRef<std::uint64_t(const void*)> allocated_size;
  // False where BfcSettings::grows came from a structure whose layout may have changed.
  bool options_checked = true;
};

// Each of these calls `forward`, the job's own call, once, and keeps its errno.

void bfc_construct(const void* allocator, const BfcSettings& settings, FunctionRef<void()> forward);
void bfc_destroy(const void* allocator, FunctionRef<void()> forward);
void* bfc_allocate(const BfcRequest& request, FunctionRef<void*()> forward);
// One try within bfc_allocate. `last` says that BFC prints its dump if this one fails.
void* bfc_attempt(const void* allocator, bool last, FunctionRef<void*()> forward);
void bfc_free(const void* allocator, const void* address, FunctionRef<void()> forward);

// These concern the allocator whose call the thread is in, if any.

void bfc_add_region(const void* address, std::uint64_t size);
void bfc_remove_region(const void* address);
void bfc_regions_coalesce();
// After an attempt that failed: says more of the request than BfcRequest::annotate could afford.
void bfc_annotate_refusal(FunctionRef<void(Recorder&, SiteParts&, Step&)> annotate);

}  // namespace oomtape::shim
