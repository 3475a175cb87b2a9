#include "libshim/base/pages.h"

#include <array>
#include <atomic>

namespace oomtape::shim {
namespace {

constexpr std::size_t kLargestShared = 2 << 10;
constexpr std::size_t kUnit = 64;  // a cache line, so that what one thread writes slows no other

alignas(kUnit) std::array<char, 64 << 10> shared;
std::atomic<std::size_t> used = 0;

}  // namespace

void* lasting_room(std::size_t size, std::size_t alignment) {
  if (size <= kLargestShared && alignment <= kUnit) {
    const std::size_t offset = used.fetch_add((size + kUnit - 1) / kUnit * kUnit);
    if (offset + size <= shared.size()) return &shared[offset];
  }
  return map_array<char>(size);
}

}  // namespace oomtape::shim
