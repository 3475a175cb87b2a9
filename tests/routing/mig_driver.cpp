// What the simulated GPU lacks: CUDA 13's default pools on a MIG instance, which the variable
// INSTANCE names, and refusals by calls that ask for no size.
#include <cstddef>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kOutOfMemory = 2;
constexpr std::size_t kUuidBytes = 16;
std::size_t next_address = 1 << 30;

struct Location {
  int type;
  int id;
};

}  // namespace

extern "C" {

int cuCtxGetCurrent(void** context) {
  *context = &next_address;
  return 0;
}

int cuCtxGetDevice(int* device) { return *device = 0; }

int cuDeviceGetUuid(char* uuid, int /*device*/) {
  std::memset(uuid, 'B', kUuidBytes);
  return 0;
}

int cuDeviceGetUuid_v2(char* uuid, int /*device*/) {
  const char* instance = std::getenv("INSTANCE");
  std::memset(uuid, instance != nullptr ? *instance : '0', kUuidBytes);
  return 0;
}

int cuMemAlloc_v2(std::size_t* address, std::size_t size) {
  *address = next_address;
  next_address += size;
  return 0;
}

int cuMemGetDefaultMemPool(std::size_t* pool, const Location* location, int type) {
  *pool = 16 * location->type + type;
  return 0;
}

int cuMemGetMemPool(std::size_t* pool, const Location* location, int type) {
  *pool = 256 + 16 * location->type + type;
  return 0;
}

int cuMemAllocFromPoolAsync(std::size_t* address, std::size_t size, std::size_t /*pool*/,
                            std::size_t /*stream*/) {
  *address = next_address;
  next_address += size;
  return 0;
}

int cuMemSetAccess() { return kOutOfMemory; }
int cuCtxSetLimit() { return kOutOfMemory; }
int cuGraphInstantiate() { return kOutOfMemory; }
}
