// The driver's own pools (cuda:N, pinned, managed and imported), and the rules for recording in
// them.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "libshim/probes/driver/call.h"
#include "libshim/probes/driver/devices.h"
#include "libshim/probes/driver/regions.h"
#include "libshim/probes/driver/trail.h"
#include "libshim/recorder.h"

namespace oomtape::shim {

// A request to the driver, after the call.
struct DriverRequest {
  Place place;
  std::optional<std::uint64_t> size;
  wire::Kind kind = wire::KIND_PLAIN;
  cu::Word context = 0;  // whose end frees it
  cu::Word stream = 0;
  SiteParts parts;
  cu::Result refused_with = cu::kOutOfMemory;
};

// The calling thread's context and its device, for memory of this kind.
DriverRequest in_current_context(const Driver& driver, wire::Memory memory,
                                 std::optional<std::uint64_t> size);

Place place_of(const cu::AllocationProperties& properties);

// A free that was recorded before its call, and can be taken back.
struct Freed {
  Pool* pool = nullptr;  // null where nothing was live
  union {
    LiveAllocation allocation;  // set only with `pool`: clearing it takes as long as a stack
  };

  Freed() {}  // NOLINT(modernize-use-equals-default): that would be deleted
  explicit operator bool() const { return pool != nullptr; }
  void restore() const { Pool::Held(*pool).restore(allocation, {this_thread.id}); }
};

class DriverPools {
 public:
  // For a call that has returned. Only a success or a refusal starts a tape, so a job that finds
  // no GPU leaves none. Null if there is nothing more to record.
  static DriverPools* after(const Call& call, cu::Result result);
  // Null if no tape has been started.
  static DriverPools* if_started();
  static DriverPools* of(Recorder& recorder);

  explicit DriverPools(Recorder& owner) : recorder(owner) {}

  // Records an allocation at `*out`, or the refusal.
  void answer(const Call& call, cu::Result result, const DriverRequest& request,
              const cu::Word* out);
  void refuse(const Call& call, const DriverRequest& request);
  // Virtual memory counts as served once it is mapped: one request may take many handles.
  void note_mapped(std::uint64_t size);
  // The thread's latest refusal will not be retried, as it has reached the job or a pool.
  void close_pending() { settle_pending(nullptr, {}); }
  void import(const Call& call, const Allocation& allocation);
  // From whichever pool has it.
  Freed free(const Call& call, cu::Word address, wire::Kind kind, cu::Word stream = 0);
  // Frees what the context had allocated before `time`.
  void end_context(const Call& call, cu::Word context, std::uint64_t time);

  // Null, and counted as a loss, for a device that is not valid.
  Pool* pool_for(Place place);
  // Needs no lock.
  [[nodiscard]] std::uint64_t in_use(Place place) const;

  Recorder& recorder;
  Devices devices{*this};
  Regions regions;

 private:
  static constexpr std::size_t kPinned = Devices::kMost;
  static constexpr std::size_t kManaged = kPinned + 1;
  static constexpr std::size_t kImported = kPinned + 2;

  static std::optional<std::size_t> index_of(Place place);
  Pool* pool_at(std::size_t index);
  bool continues_pending(Pool* pool, const DriverRequest& request);
  void settle_pending(const Pool* pool, std::optional<std::uint64_t> served);

  std::array<std::atomic<Pool*>, kImported + 1> pools_{};
};

}  // namespace oomtape::shim
