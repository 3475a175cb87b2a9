#pragma once

#include <cstdint>

namespace oomtape::shim {

inline constexpr std::uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;  // times 2^64

// The halves of a product, XORed. They are computed apart, or GCC passes them through the stack.
constexpr std::uint64_t fold_product(std::uint64_t a, std::uint64_t b) {
  return a * b ^ static_cast<std::uint64_t>(__uint128_t{a} * b >> 64);
}

// A hash of two words, of which every bit depends on all of theirs. The constants keep words such
// as 0 from wiping out the other.
constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  return fold_product(a ^ 0xc2b2'ae3d'27d4'eb4f, b ^ 0xd6e8'feb8'6659'fd93);
}

}  // namespace oomtape::shim
