// A framework's regions are also chunks of the driver's pool. This tells them apart, so that each
// byte is counted once.
#pragma once

#include <span>
#include <vector>

#include "analyzer/model/run.h"

namespace oomtape {

struct FrameworkShare {
  const PoolState* state = nullptr;
  Bytes reserved = 0;
  std::vector<const Chunk*> chunks;  // the driver's, which are its regions
};

struct DriverSplit {
  std::vector<FrameworkShare> frameworks;
  std::vector<const Chunk*> direct;  // what was taken from the driver outside any framework's pool

  [[nodiscard]] Bytes direct_bytes() const;
};

// Splits the memory of `where`'s kind and device, among one process's pools at one instant.
DriverSplit split_by_owner(std::span<const PoolState* const> states, const PoolIdentity& where);

// Splits one pool's chunks; a framework's are all direct. `others` are the process's pools at the
// same instant, with or without this one.
DriverSplit split_pool(const PoolState& state, std::span<const PoolState* const> others);

// Every pool of the process that is known at the failure, the failing one included.
std::vector<const PoolState*> states_at(const Failure& failure);
// The pool whose chunks explain the failure; null if they are not known. The driver sees only
// regions, so where a pool asked it for one, that is the pool.
const PoolState* filled_state(const Failure& failure);
// The frameworks' pools within a driver's pool at its peak, with only their regions.
std::vector<const PoolState*> states_at_peak(const Pool& pool);
// Every pool at the end of the tape.
std::vector<const PoolState*> states_at_end(const Process& process);

}  // namespace oomtape
