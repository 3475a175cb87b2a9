// A driver that costs nothing and takes no lock, so that all the time is the recorder's.
#include <atomic>

#include "examples/simgpu/cuda_api.h"

namespace {

constexpr CUdeviceptr kAddressesPerThread = CUdeviceptr{1} << 32;
std::atomic<CUdeviceptr> threads = 0;
thread_local const CUdeviceptr first_address = ++threads * kAddressesPerThread;
thread_local CUdeviceptr used = 0;

}  // namespace

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  used = (used + bytes + 255) / 256 * 256 % kAddressesPerThread;
  *address = first_address + used;
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr /*address*/) { return CUDA_SUCCESS; }

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(&threads);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return CUDA_SUCCESS;
}
