#include "libshim/probes/driver/regions.h"

#include "libshim/thread_state.h"

namespace oomtape::shim {

[[gnu::noinline]] void Regions::add(Region region) {
  const Lock lock(mutex_);
  used_ = true;
  Extent& extent = region.extent;
  const auto touches = [&](const Region& other) {
    return extent.mapped && other.pool == region.pool &&
           (other.extent.end() == extent.address || other.extent.address == extent.end());
  };
  while (const auto neighbour = find_mapped(touches)) {
    erase(*neighbour);
    extent.address = std::min(extent.address, neighbour->extent.address);
    extent.size += neighbour->extent.size;
  }
  insert(region);
}

std::optional<Regions::Region> Regions::drop(std::uint64_t address) {
  if (!used_) return {};
  const Lock lock(mutex_);
  const Region* found = plain_.find(address);
  if (found == nullptr) return {};
  const Region region = *found;
  erase(region);
  return region;
}

std::optional<Regions::Region> Regions::unmap(const Extent& pages) {
  if (!used_) return {};
  const Lock lock(mutex_);
  const auto region =
      find_mapped([&](const Region& other) { return other.extent.overlaps(pages); });
  if (!region) return {};
  const Extent& whole = region->extent;
  const std::uint64_t from = std::max(whole.address, pages.address);
  const std::uint64_t to = std::min(whole.end(), pages.end());
  erase(*region);
  if (whole.address < from) insert({region->pool, {whole.address, from - whole.address, true}});
  if (to < whole.end()) insert({region->pool, {to, whole.end() - to, true}});
  return Region{region->pool, {from, to - from, true}};
}

std::optional<Regions::Region> Regions::find_mapped(FunctionRef<bool(const Region&)> which) {
  std::optional<Region> found;
  mapped_.for_each([&](std::uint64_t, const Region& region) {
    if (which(region)) found = region;
  });
  return found;
}

void Regions::insert(const Region& region) {
  const Extent& extent = region.extent;
  if (!(extent.mapped ? mapped_ : plain_).put(extent.address, region)) return;
  reserved_[region.pool->id()] += extent.size;
  Pool::Held(*region.pool).add_region(extent.address, extent.size, {this_thread.id});
}

[[gnu::noinline]] void Regions::erase(const Region& region) {
  const Extent& extent = region.extent;
  (extent.mapped ? mapped_ : plain_).erase(extent.address);
  reserved_[region.pool->id()] -= extent.size;
  Pool::Held(*region.pool).remove_region(extent.address, {this_thread.id});
}

}  // namespace oomtape::shim
