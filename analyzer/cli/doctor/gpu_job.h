// The job that `doctor` records to try the driver: this program again, under the shim.
#pragma once

#include <optional>

#include "analyzer/model/units.h"

namespace oomtape {

inline constexpr Bytes kTestAllocation = 2 * kMiB;

// It says `missing` or `broken`, or else `version` and `devices`, and then one of `busy`, `refused`
// and `allocated`. Unless `device` names one, it takes a context only on a GPU with room to spare.
void run_gpu_job(std::optional<int> device);

}  // namespace oomtape
