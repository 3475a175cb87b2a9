#include "analyzer/analysis/picture/address_map.h"

#include <algorithm>
#include <numeric>

namespace oomtape {
namespace {

using Kind = Cell::Kind;

// The parts of the regions that neither a chunk nor a hole accounts for.
void add_unlisted(std::vector<Cell>& pieces, const std::vector<Region>& regions) {
  const std::size_t listed = pieces.size();
  std::size_t next = 0;
  for (const Region& region : regions) {
    const Address end = region.address + region.size;
    for (Address cursor = region.address; cursor < end; ++next) {
      const bool inside = next < listed && pieces[next].address < end;
      const Address until = inside ? pieces[next].address : end;
      if (until > cursor) pieces.push_back({Kind::kUnlisted, cursor, until - cursor});
      if (!inside) break;
      cursor = std::max(cursor, until + pieces[next].size);
    }
  }
}

std::vector<Cell> pieces_of(const PoolState& state) {
  std::vector<Cell> pieces;
  pieces.reserve(state.chunks.size());
  for (const Chunk& chunk : state.chunks) {
    pieces.push_back({Kind::kLive, chunk.address, chunk.size, &chunk});
  }
  for (const Region& hole : state.free_chunks()) {
    pieces.push_back({Kind::kFree, hole.address, hole.size});
  }
  std::ranges::sort(pieces, {}, &Cell::address);
  if (!state.whole) {
    add_unlisted(pieces, state.regions);
    std::ranges::sort(pieces, {}, &Cell::address);
  }
  for (Cell& piece : pieces) {
    piece.starts_region =
        std::ranges::binary_search(state.regions, piece.address, {}, &Region::address);
  }
  return pieces;
}

void absorb(Cell& crumbs, const Cell& piece) {
  crumbs.size += piece.size;
  if (piece.kind != Kind::kLive) return;
  ++crumbs.chunks;
  crumbs.in_use += piece.size;
  if (crumbs.chunk == nullptr || piece.size > crumbs.chunk->size) crumbs.chunk = piece.chunk;
}

}  // namespace

std::vector<Cell> cells_of(const PoolState& state, std::size_t most) {
  std::vector<Cell> pieces = pieces_of(state);
  if (pieces.size() <= most) return pieces;

  std::vector<std::size_t> order(pieces.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::ranges::greater{}, [&](auto i) { return pieces[i].size; });
  std::vector<bool> kept(pieces.size());
  for (std::size_t i = 0; i < most; ++i) kept[order[i]] = true;
  const auto hole = std::ranges::find(order, Kind::kFree, [&](auto i) { return pieces[i].kind; });
  if (hole != order.end()) kept[*hole] = true;

  // Crumbs end where they are as large as an average cell, so that the map keeps its texture.
  const Bytes enough = state.reserved() / most + 1;
  std::vector<Cell> cells;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Cell& piece = pieces[i];
    const bool continues =
        !cells.empty() && cells.back().kind == Kind::kCrumbs && cells.back().size < enough;
    const bool alone = !continues && (i + 1 == pieces.size() || kept[i + 1]);
    if (kept[i] || alone) {
      cells.push_back(piece);
      continue;
    }
    if (!continues)
      cells.push_back({Kind::kCrumbs, piece.address, 0, nullptr, piece.starts_region});
    absorb(cells.back(), piece);
  }
  return cells;
}

}  // namespace oomtape
