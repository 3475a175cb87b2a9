// A segment's events as words, as Op in tape.proto defines them.
#pragma once

#include <cstdint>
#include <optional>

#include "libshim/tape/catalog.h"
#include "proto/wire.h"

namespace oomtape::shim {

using Step = std::optional<std::int64_t>;

// Who makes a call.
struct Origin {
  std::uint32_t thread = 0;
  SiteId site{};
  Step step;
  std::uint64_t stream = 0;
};

struct Allocation {
  std::uint64_t address = 0;
  std::uint64_t requested = 0;
  std::uint64_t size = 0;
  wire::Kind kind = wire::KIND_PLAIN;
  std::uint64_t owner = 0;  // the context whose end frees it, if any; not written
};

struct LiveAllocation : Allocation {
  SiteId site{};
  Step step;
  std::uint64_t ordinal = 0;  // how many of the pool's allocations came before it
  std::uint64_t born = 0;
};

// Writes one entry of a segment: construct it, then call one of the events, which returns the end.
class EventEncoder {
 public:
  static constexpr std::size_t kMaxBytes = 16 * kMaxVarint;

  // What the segment has said so far.
  struct Said {
    std::uint64_t address = 0;
    std::uint32_t thread = 0;
    wire::Kind kind = wire::KIND_PLAIN;
    std::uint64_t stream = 0;
    Step step;
  };

  // `elapsed` is the time since the previous entry.
  EventEncoder(char* out, Said& said, std::uint64_t elapsed, const Origin& origin)
      : out_(out), said_(said), elapsed_(elapsed) {
    if (origin.thread != said.thread) {
      head(wire::OP_THREAD, zigzag(std::int64_t{origin.thread} - said.thread));
      said.thread = origin.thread;
    }
    if (origin.stream != said.stream) [[unlikely]] {
      head(wire::OP_STREAM, 0);
      add(said.stream = origin.stream);
    }
  }

  char* allocate(const Allocation& allocation, const Origin& origin) {
    return describe(wire::OP_ALLOCATE, allocation, origin.site, origin.step);
  }

  // `distance` is the pool's count of allocations less this one's ordinal.
  char* live(const LiveAllocation& live, std::uint64_t distance, std::uint64_t age) {
    describe(wire::OP_LIVE, live, live.site, live.step);
    return add(distance, age);
  }

  char* free(std::uint64_t distance, SiteId site) {
    head(site != SiteId{} ? wire::OP_FREE_AT : wire::OP_FREE, elapsed_);
    return site != SiteId{} ? add(distance, raw(site)) : add(distance);
  }

  char* add_region(std::uint64_t address, std::uint64_t size) {
    head(wire::OP_ADD_REGION, elapsed_);
    return add(address, size);
  }

  char* remove_region(std::uint64_t address) {
    head(wire::OP_REMOVE_REGION, elapsed_);
    return add(address);
  }

  char* refuse(std::uint64_t requested, const Origin& origin, std::uint64_t refusal) {
    set_step(origin.step);
    head(wire::OP_REFUSE, elapsed_);
    return add(requested, raw(origin.site), refusal);
  }

 private:
  template <class... Words>
  char* add(Words... words) {
    ((out_ = write_varint(out_, words)), ...);
    return out_;
  }
  void head(wire::Op op, std::uint64_t value) { add(value << layout::kOpBits | op); }

  void set_step(const Step& step) {
    if (step == said_.step) return;
    said_.step = step;
    head(wire::OP_STEP, step ? 1 : 0);
    if (step) add(zigzag(*step));
  }

  char* describe(wire::Op op, const Allocation& allocation, SiteId site, const Step& step) {
    set_step(step);
    if (allocation.kind != said_.kind) [[unlikely]] {
      head(wire::OP_KIND, said_.kind = allocation.kind);
    }
    const std::uint64_t address = layout::rotate_address(allocation.address);
    head(op, elapsed_);
    return add(zigzag(static_cast<std::int64_t>(address - std::exchange(said_.address, address))),
               allocation.requested, allocation.size - allocation.requested, raw(site));
  }

  char* out_;
  Said& said_;
  std::uint64_t elapsed_;
};

}  // namespace oomtape::shim
