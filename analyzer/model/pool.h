// A pool is one source of memory in one process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/model/memo.h"
#include "analyzer/model/site.h"
#include "analyzer/model/trace.h"
#include "analyzer/model/units.h"

namespace oomtape {

enum class Memory { kDevice, kPinned, kManaged, kHost };

const char* name_of(Memory memory);

enum class Allocator {
  kDriver,    // cuda:N, pinned and managed
  kImported,  // another process's memory, mapped into this one: never counted as used here
  kBfc,
  kTorch,
  kCupy,
};

// Which family of calls made a driver allocation. Arrays and virtual memory have a handle where
// the others have an address, and an array's size is an estimate.
enum class ChunkKind { kPlain, kStreamOrdered, kVirtual, kArray, kRegistered };

// A live allocation. Free chunks are the gaps that the live ones leave in the regions.
struct Chunk {
  Address address = 0;
  Bytes size = 0;
  std::optional<Bytes> requested;
  ChunkKind kind = ChunkKind::kPlain;
  SiteRef site;
  std::optional<Time> born;
  std::optional<std::int64_t> step;
  std::optional<Tick> tick;  // of its birth
};

// Memory that a framework's pool took from the driver or the host. The driver's pool lists it as
// a chunk at the same address.
struct Region {
  Address address = 0;
  Bytes size = 0;
};

struct PoolIdentity {
  std::string name;  // empty where a log does not give it
  Allocator allocator = Allocator::kDriver;
  Memory memory = Memory::kDevice;
  std::optional<int> device;  // the ordinal that this process sees
};

// PyTorch serves requests up to this size from other regions than the larger ones.
inline constexpr Bytes kTorchLargestSmall = kMiB;

inline bool is_framework(const PoolIdentity& pool) {
  return pool.allocator != Allocator::kDriver && pool.allocator != Allocator::kImported;
}
// An unknown ordinal may be any device.
inline bool may_share_device(std::optional<int> a, std::optional<int> b) {
  return !a || !b || *a == *b;
}
inline bool share_memory(const PoolIdentity& a, const PoolIdentity& b) {
  return a.memory == b.memory && may_share_device(a.device, b.device);
}

// What a BFC pool's name says about it: GPU_1_bfc, gpu_host_bfc and the like.
PoolIdentity identify_bfc_pool(std::string_view name);

// One bin line of a BFC dump. The oldest dumps count free chunks only, and give no `live_` figure.
struct ListedBin {
  Bytes size = 0;  // of the smallest chunk that belongs here
  std::uint64_t count = 0;
  Figure bytes;
  std::optional<std::uint64_t> live_count;
  std::optional<Figure> live_bytes;
  std::optional<Figure> live_requested;
};

// A pool at one instant.
struct PoolState {
  PoolIdentity pool;
  std::optional<Time> time;
  std::vector<Region> regions;  // by address; a driver's pool has none
  std::vector<Chunk> chunks;    // by address
  // False for a chunk list that was cut. Its gaps are then unknown, except for `listed_free`.
  bool whole = true;
  std::vector<Region> listed_free;
  // From a log, by size. They hold even where the chunk list was cut; some may be missing.
  std::vector<ListedBin> listed_bins;
  std::optional<Tick> tick;  // from a tape
  // The chunks that a brief reading left out.
  Bytes omitted_bytes = 0;
  std::uint64_t omitted_count = 0;

  [[nodiscard]] Bytes in_use() const;
  // The regions' total; for a driver's pool, what is in use.
  [[nodiscard]] Bytes reserved() const;
  // By address. No free chunk crosses from one region into the next.
  [[nodiscard]] std::vector<Region> free_chunks() const;
};

// A stretch of the run. Together they cover all of it, however often the ring wrapped.
struct Interval {
  Time start;
  Bytes least_in_use = 0;
  Bytes most_in_use = 0;
  Bytes most_reserved = 0;
};

// How often a pool refused one site, including the refusals whose state is no longer kept.
struct RefusalCount {
  SiteRef site;
  bool harmless = false;  // the caller could do without, or a retry was served
  std::uint64_t count = 0;
  std::optional<Bytes> largest_request;
};

// From a log, only `identity` and perhaps the settings and the peak are known.
struct Pool {
  PoolIdentity identity;
  std::optional<Bytes> limit;
  std::optional<bool> grows;  // BFC's allow_growth
  bool exact_order = true;

  std::optional<std::uint64_t> allocations;
  std::optional<Bytes> peak_in_use;
  std::optional<PoolState> end;
  std::optional<PoolState> peak;
  // For a driver's pool: the frameworks' pools in it, with only their regions at that peak.
  std::vector<PoolState> regions_at_peak;
  // At the time that the reader was asked for, or the nearest earlier one that the tape has kept.
  std::optional<PoolState> sought;
  std::vector<Interval> timeline;
  std::vector<RefusalCount> refusal_counts;
  Trace trace;  // its size is bounded by the live set, however long the job ran
  // With every event that the ring has kept, if the reader was asked for that.
  std::optional<Trace> history;
  Memo steps;  // by the tick that they lead up to
};

}  // namespace oomtape
