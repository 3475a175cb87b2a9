// Live memory by call path.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/analysis/picture/focus.h"

namespace oomtape {

struct Flame {
  std::string name;
  std::string place;
  bool users = false;  // the job's own code, and not a library's or an op
  Bytes bytes = 0;
  std::uint64_t count = 0;
  std::vector<Flame> children;  // largest first; they may add up to less
};

// A path has the user's frames, the first and last of each run of a library's, and then the op's
// scopes. Only about the `most` largest nodes are kept. The focus has a state.
Flame flame_of(const Focus& focus, std::size_t most);

}  // namespace oomtape
