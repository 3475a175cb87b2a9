// Where in a job a request came from.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/model/stack.h"

namespace oomtape {

struct Site {
  Stack stack;
  std::string op;
  std::optional<std::vector<std::int64_t>> shape;
  std::string dtype;
};

// Shared by everything that was requested there; null where the site is unknown.
using SiteRef = std::shared_ptr<const Site>;

}  // namespace oomtape
