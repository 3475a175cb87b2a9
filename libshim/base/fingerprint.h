#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "libshim/base/hash.h"

namespace oomtape::shim {

// A 64-bit sum of products. No term waits for another, and the keys make their order count.
class Fingerprint {
 public:
  [[gnu::always_inline]] void add(std::uint64_t first, std::uint64_t second) {
    first_key_ += 0x9e37'79b9'7f4a'7c15;
    second_key_ += 0xc2b2'ae3d'27d4'eb4f;
    sum_ += fold_product(first ^ first_key_, second ^ second_key_);
  }

  // Loads overlap, so the size is not implied: add it separately.
  [[gnu::always_inline]] void add(std::string_view bytes) {
    const char* begin = bytes.data();
    const char* end = begin + bytes.size();
    if (bytes.size() >= 16) {
#pragma GCC unroll 2
      for (const char* at = begin; at < end - 16; at += 16) add(load(at), load(at + 8));
      add(load(end - 16), load(end - 8));
    } else if (bytes.size() >= 8) {
      add(load(begin), load(end - 8));
    } else if (bytes.size() >= 4) {
      add(load<std::uint32_t>(begin), load<std::uint32_t>(end - 4));
    } else {
      for (const char byte : bytes) add(static_cast<std::uint8_t>(byte), 0);
    }
  }

  [[nodiscard]] std::uint64_t value() const { return sum_; }

 private:
  template <class Word = std::uint64_t>
  static Word load(const char* at) {
    Word word = 0;
    std::memcpy(&word, at, sizeof word);
    return word;
  }

  std::uint64_t first_key_ = 0;
  std::uint64_t second_key_ = 0;
  std::uint64_t sum_ = 0;
};

}  // namespace oomtape::shim
