// Prints every allocation in a tape, freed or not: pool, bytes, op, shape, type and step, with
// tabs.
#include <iostream>

#include "analyzer/input/mapped_file.h"
#include "analyzer/input/tape/segment_replay.h"

int main(int count, char** words) try {
  using namespace oomtape;
  const std::string path = count == 2 ? words[1] : "";
  const MappedFile file(path);
  TapeImage image({file.bytes()}, path);
  const tape::Records catalog = image.records(*image.chains(layout::ChainKind::kCatalog).at(0));
  std::map<std::uint32_t, std::string> pools;
  for (const tape::Pool& pool : catalog.pools()) pools[pool.id()] += pool.name();
  const auto text = [&](std::uint32_t id) {
    return id != 0 ? catalog.texts().at(static_cast<int>(id) - 1).text() : "";
  };

  for (const TapeChain* chain : image.chains(layout::ChainKind::kSegment)) {
    std::optional<SegmentReplay> replay = SegmentReplay::start(image, *chain);
    if (!replay) return 1;
    const ReplayState& state = replay->state();
    for (std::uint64_t next = state.allocations; replay->step();) {
      if (state.allocations == next) continue;
      ++next;
      const LiveChunk& live = *replay->change().live;
      const tape::Site site =
          live.site != 0 ? catalog.sites().at(static_cast<int>(live.site) - 1) : tape::Site();
      std::cout << pools[chain->pool] << '\t' << live.requested << '\t' << text(site.op()) << '\t'
                << text(site.shape()) << '\t' << text(site.dtype()) << '\t'
                << (live.step ? std::to_string(*live.step) : "") << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << "list_allocations: " << error.what() << '\n';
  return 2;
}
