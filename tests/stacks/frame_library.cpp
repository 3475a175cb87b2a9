// Built twice, with frames of two sizes. The code is as long in both.
#include <array>

extern "C" void call_back(void (*function)()) {
  std::array<volatile char, FRAME_BYTES> local;
  local[0] = 1;
  function();
  local[0] = 0;
}
