#pragma once

#include <optional>
#include <string>
#include <tuple>

#include "analyzer/model/run.h"

namespace oomtape {

// The same tape may be named twice, or be given with a pack or a core dump that holds it.
using Identity = std::tuple<std::string, std::optional<int>, std::optional<Time>>;

inline Identity identity_of(const Process& process) {
  return {process.host, process.pid, process.started};
}

}  // namespace oomtape
