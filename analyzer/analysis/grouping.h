// Sorts a pool's chunks into holders.
#pragma once

#include <functional>
#include <span>

#include "analyzer/analysis/holders.h"

namespace oomtape {

// Chunks whose site says nothing are told apart by size.
Holders group_chunks(std::span<const Chunk* const> chunks, const HolderView& view);

using HolderNamer = std::function<std::string(const Chunk&)>;
// Names the holder of any chunk, under the grouping that `chunks` get.
HolderNamer holder_namer(std::span<const Chunk* const> chunks, const HolderView& view);

}  // namespace oomtape
