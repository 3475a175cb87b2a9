// A driver with less than CUDA 9 has: no UUIDs, no capture, no pools and no cuGetProcAddress.
#include <cstddef>

namespace {

constexpr std::size_t kTotal = 1 << 30;
std::size_t used = 0;

}  // namespace

extern "C" {

int cuCtxGetCurrent(void** context) {
  *context = &used;
  return 0;
}

int cuCtxGetDevice(int* device) { return *device = 0; }

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  *free = kTotal - used;
  *total = kTotal;
  return 0;
}

// As a Jetson does when it cannot lock that much.
int cuMemHostAlloc(void** /*address*/, std::size_t /*size*/, unsigned flags) {
  return flags < 8 ? 999 : 1;
}

int cuMemAlloc_v2(std::size_t* address, std::size_t size) {
  if (size > kTotal - used) return 2;
  *address = kTotal + used;
  used += size;
  return 0;
}
}
