#pragma once

#include <cstdint>

namespace oomtape::shim {

inline constexpr std::uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;  // times 2^64

// A hash of two words, of which every bit depends on all of theirs: the halves of their product.
// The constants keep words such as 0 from wiping out the other.
constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  const __uint128_t product = __uint128_t{a ^ 0xc2b2'ae3d'27d4'eb4f} * (b ^ 0xd6e8'feb8'6659'fd93);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

}  // namespace oomtape::shim
