// Standing in front of a framework's function without declaring its types.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "libshim/arch/machine.h"

namespace oomtape::shim {

using Word = std::uintptr_t;

// Every hooked function takes at most nine words and returns at most one, so one signature forwards
// them all. The words past a function's own parameters mean nothing.
struct Arguments {
  std::array<Word, 9> words;
  [[no_unique_address]] machine::ResultPlace result;

  Word operator[](std::size_t index) const { return words[index]; }
  template <class T>
  [[nodiscard]] const T* pointer(std::size_t index) const {
    return reinterpret_cast<const T*>(words[index]);
  }
  [[nodiscard]] bool flag(std::size_t index) const { return (words[index] & 0xff) != 0; }

  Word pass_to(void* function) const {
    return std::apply([&](auto... word) { return machine::call(function, result, word...); },
                      words);
  }
  // For a function of at most six words. They are all in registers, so the call can be a jump.
  Word pass_six_to(void* function) const {
    return machine::call(function, result, words[0], words[1], words[2], words[3], words[4],
                         words[5]);
  }
};

}  // namespace oomtape::shim

// Defines `function`, exported as `symbol`. Its body follows, and has OOMTAPE_ARGUMENTS. All
// that it calls is inlined, so mark what is rare as noinline.
#define OOMTAPE_HOOK(function, symbol)                                                         \
  OOMTAPE_HOOK_ENTRY(function, symbol, Word a, Word b, Word c, Word d, Word e, Word f, Word g, \
                     Word h, Word i, machine::ResultPlace result)
#define OOMTAPE_ARGUMENTS (Arguments{{a, b, c, d, e, f, g, h, i}, result})
