#include "libshim/probes/torch/torch_pools.h"

#include <cstdio>

#include "libshim/probes/driver/driver_pools.h"
#include "libshim/probes/package.h"
#include "libshim/probes/torch/error_message.h"
#include "libshim/probes/torch/tensor.h"
#include "libshim/probes/torch/version.h"

namespace oomtape::shim {
namespace {

namespace field = wire::Refusal;

constexpr std::uint64_t kMiB = 1 << 20;

struct TorchPools {
  explicit TorchPools(Recorder& owner) : recorder(owner), driver(DriverPools::of(owner)) {}

  Recorder& recorder;
  DriverPools* driver;
  std::array<std::atomic<Pool*>, Devices::kMost> pools{};
  std::array<std::atomic<bool>, Devices::kMost> inexact{};
};
constinit PerTape<TorchPools> per_tape;

// A refusal whose error is about to be raised.
struct Raising {
  RefusalId id{};
  std::optional<std::uint64_t> limit_at_most;
};
constinit thread_local Raising raising;

TorchPools* pools_of(Recorder* recorder) {
  TorchPools* torch = recorder != nullptr ? per_tape.get(*recorder) : nullptr;
  return torch != nullptr && torch->driver != nullptr ? torch : nullptr;
}

[[gnu::noinline]] Pool* make_pool(TorchPools& torch, int device) {
  name_torch_if_loaded(torch.recorder);
  return torch.recorder.tape.pools.get(torch.pools[device], [&](Message& pool) {
    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "torch:%d", device);
    pool.bytes(wire::Pool::name, name.data())
        .number(wire::Pool::allocator, wire::ALLOCATOR_TORCH)
        .number(wire::Pool::memory, wire::MEMORY_DEVICE)
        .number(wire::Pool::device, device);
  });
}

Pool* pool_of(TorchPools* torch, int device) {
  if (torch == nullptr || !Devices::is_valid(device)) return nullptr;
  Pool* pool = torch->pools[device].load(std::memory_order_acquire);
  return pool != nullptr ? pool : make_pool(*torch, device);
}

std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) {
  return (size + unit - 1) / unit * unit;
}

// What PyTorch asks the driver for, and its message says that it "tried to allocate".
std::uint64_t segment_for(std::uint64_t size) {
  return size > kMiB && size < 10 * kMiB ? 20 * kMiB : round_up(size, 2 * kMiB);
}

// The allocator's calls are the thread's latest, and its total says how far back they go. A new
// segment starts with its first block, while pages can be mapped and then not used.
void claim_segments(Regions& regions, Pool& pool, const Trail& trail, std::uint64_t reserved,
                    std::uint64_t block) {
  const auto memory = trail.memory();
  for (auto extent = memory.rbegin(); extent != memory.rend(); ++extent) {
    if (reserved <= regions.reserved(pool)) return;
    const std::uint64_t missing = reserved - regions.reserved(pool);
    if (extent->address == block || (extent->mapped && extent->size <= missing)) {
      regions.add({&pool, {extent->address, std::min(extent->size, missing), extent->mapped}});
    }
  }
}

// Marks the driver's refusals as the pool's, for a segment. Returns what the last one would have
// had to give for `size` bytes.
std::optional<std::uint64_t> claim_refusals(TorchPools& torch, const Pool& pool, const Trail& trail,
                                            const TorchReport& report, bool served) {
  RefusalLog& refusals = torch.recorder.tape.refusals;
  std::optional<std::uint64_t> needed;
  for (const Trail::Refused& refused : trail.refusals()) {
    const bool page = refused.kind == wire::KIND_VIRTUAL;
    const bool segment = refused.kind == wire::KIND_PLAIN && refused.size >= report.size;
    if (refused.device != report.device || !(page || segment)) continue;
    torch.driver->close_pending();
    Message fields;
    fields.number(field::for_region_of, pool.id());
    if (served) fields.number(field::served, refused.size);
    refusals.amend(refused.id, fields);
    // The request lasted until now, however long its cache flush took.
    if (!served) refusals.last_attempt(Pool::Held(*refused.pool), refused.id);
    refusals.settle(refused.id, /*harmless=*/true);
    needed = round_up(report.size, refused.size);
  }
  return needed;
}

[[gnu::noinline]] void claim_for_block(TorchPools& torch, Pool& pool, Trail& trail,
                                       const TorchReport& report, std::uint64_t address) {
  Regions& regions = torch.driver->regions;
  if (regions.reserved(pool) != report.reserved) {
    claim_segments(regions, pool, trail, report.reserved, address);
    claim_refusals(torch, pool, trail, report, /*served=*/true);
  }
  trail.clear();
}

void check_total(TorchPools& torch, const Pool& pool, const TorchReport& report) {
  if (torch.driver->regions.reserved(pool) != report.reserved &&
      !torch.inexact[report.device].exchange(true)) {
    note_gap(torch.recorder.tape.catalog,
             "Some segments of torch:%d did not come straight from the driver, as with a custom "
             "allocator. What it has reserved and free is not exact; its blocks are.",
             report.device);
  }
}

// One that reaches the job. `size` is the request as PyTorch reports it, if it does.
RefusalId record_refusal(TorchPools& torch, Pool& pool, const Caller& caller, int device,
                         std::optional<std::uint64_t> size, Message& fields) {
  Recorder& recorder = torch.recorder;
  const TensorFacts tensor = take_torch_tensor(recorder, size.value_or(UINT64_MAX), true);
  torch.driver->devices.describe_at_refusal(device, fields, /*with_users=*/true);
  const Origin origin = recorder.origin(caller, tensor.parts);
  Pool::Held held(pool);
  const RefusalId id = recorder.tape.refusals.open(held, tensor.bytes ? tensor.bytes : size, origin,
                                                   /*harmless=*/false, fields);
  recorder.tape.refusals.settle(id, /*harmless=*/false);
  return this_thread.awaits_progress = id;
}

// PyTorch raises some errors with no report: the request is absurd, or over a limit that is checked
// first. The stream-ordered backend has no pool of its own, and may have been refused by the
// driver.
RefusalId record_unreported(TorchPools& torch, const Caller& caller, const TorchError& error) {
  Trail& trail = Trail::of(torch.recorder);
  const bool by_driver = error.stream_ordered && !trail.refusals().empty() &&
                         trail.refusals().back().id == this_thread.pending.id;
  const RefusalId pending = this_thread.pending.id;
  torch.driver->close_pending();
  if (by_driver) return pending;
  int device = error.device;
  // A thread that has no context yet is on the first device.
  if (device < 0 && !Driver::get()->current_device(&device)) device = 0;
  Pool* pool = error.stream_ordered ? torch.driver->pool_for({wire::MEMORY_DEVICE, device})
                                    : pool_of(&torch, device);
  Message fields;
  return pool != nullptr ? record_refusal(torch, *pool, caller, device, {}, fields) : RefusalId{};
}

}  // namespace

void torch_allocate(const TorchReport& report, std::uint64_t address) {
  TorchPools* torch = pools_of(Recorder::enter());
  Pool* pool = pool_of(torch, report.device);
  if (pool == nullptr) return;
  Recorder& recorder = torch->recorder;
  if (Trail& trail = Trail::of(recorder); !trail.empty()) {
    claim_for_block(*torch, *pool, trail, report, address);
  }
  check_total(*torch, *pool, report);
  const TensorFacts tensor = take_torch_tensor(recorder, report.size, /*refused=*/false);
  const Origin origin = recorder.origin(report.caller, tensor.parts);
  const std::uint64_t now = Pool::Held(*pool).allocate(
      {address, tensor.bytes.value_or(report.size), report.size}, origin);
  recorder.note_progress();
  torch->driver->devices.sample_if_due(report.device, now);
}

void torch_free(int device, std::uint64_t address) {
  TorchPools* torch = pools_of(Recorder::enter_if_started());
  Pool* pool =
      torch != nullptr && Devices::is_valid(device) ? torch->pools[device].load() : nullptr;
  if (pool != nullptr && !Pool::Held(*pool).free(address, wire::KIND_PLAIN, {this_thread.id})) {
    torch->recorder.tape.ring.count(layout::kUnknownFrees);
  }
}

[[gnu::noinline]] void torch_refuse(const TorchReport& report) {
  TorchPools* torch = pools_of(Recorder::enter());
  Pool* pool = pool_of(torch, report.device);
  if (pool == nullptr) return;
  Trail& trail = Trail::of(torch->recorder);
  claim_segments(torch->driver->regions, *pool, trail, report.reserved, /*block=*/0);
  check_total(*torch, *pool, report);
  const auto from_driver = claim_refusals(*torch, *pool, trail, report, /*served=*/false);
  trail.clear();

  // Unless its idle memory would have done, the pool lacked a whole segment.
  const std::uint64_t segment = from_driver.value_or(segment_for(report.size));
  const bool idle_suffices = report.size <= report.reserved - report.allocated;
  Message fields;
  fields.number(field::rounded, idle_suffices ? report.size : segment);
  raising = {record_refusal(*torch, *pool, report.caller, report.device, report.size, fields)};
  if (!from_driver) raising.limit_at_most = report.reserved + segment - 1;
}

[[gnu::noinline]] void torch_raise(const Caller& caller, std::string_view message) {
  const std::optional<TorchError> error = read_torch_error(message);
  // Other libraries may quote such a message in an error of their own.
  TorchPools* torch =
      error && is_torch_allocator(caller.ip) ? pools_of(Recorder::enter()) : nullptr;
  if (torch == nullptr) return;
  Raising refusal = std::exchange(raising, {});
  if (refusal.id == RefusalId{}) refusal.id = record_unreported(*torch, caller, *error);
  // The message's last digit can be worth more than the request, and the verdict turns on less.
  // PyTorch 2.1 leaves the limit out, but only a limit refuses what the driver was not asked for.
  const bool bounded =
      refusal.limit_at_most &&
      (error->limit ? *refusal.limit_at_most < error->limit->most : !error->stream_ordered);
  if (!bounded && !error->limit) return;
  Message limit;
  limit.number(wire::StatedLimit::bytes, bounded ? *refusal.limit_at_most : error->limit->stated)
      .number(wire::StatedLimit::at_most, bounded ? 1 : 0);
  torch->recorder.tape.refusals.amend(refusal.id, limit.wrap(field::limit));
}

}  // namespace oomtape::shim
