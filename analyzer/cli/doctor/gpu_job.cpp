#include "analyzer/cli/doctor/gpu_job.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <iostream>
#include <string>

#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

// A context can take most of 1 GiB, and whoever is on the device must not miss it.
constexpr Bytes kLeastFree = 2 * kGiB;
constexpr int kStubLibrary = 34;  // CUDA_ERROR_STUB_LIBRARY

void say(const char* name, const std::string& value) {
  std::cout << "doctor " << name << ' ' << value << '\n' << std::flush;
}

// Every function of the driver and of NVML returns 0 for success.
class Library {
 public:
  explicit Library(const char* name) : handle_(dlopen(name, RTLD_NOW)) {}
  explicit operator bool() const { return handle_ != nullptr; }

  template <class... Arguments>
  int operator()(const char* name, Arguments... arguments) const {
    constexpr int kNotFound = 500;  // CUDA_ERROR_NOT_FOUND
    void* function = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...)
                               : kNotFound;
  }

 private:
  void* handle_;
};

std::string error_text(const Library& cuda, const char* call, int error) {
  const char* name = nullptr;
  cuda("cuGetErrorName", error, &name);
  return fmt::format("{} returned {}", call, name != nullptr ? name : std::to_string(error));
}

int device_at(const Library& cuda, int ordinal) {
  int device = -1;
  cuda("cuDeviceGet", &device, ordinal);
  return device;
}

// Only NVML can tell this without a context, and it numbers devices in another way.
std::optional<Bytes> spare_on(const Library& cuda, const Library& nvml, int ordinal) {
  std::array<char, 32> bus{};
  void* handle = nullptr;
  struct {
    unsigned long long total, free, used;
  } memory{};
  if (cuda("cuDeviceGetPCIBusId", bus.data(), static_cast<int>(bus.size()),
           device_at(cuda, ordinal)) != 0 ||
      nvml("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &handle) != 0 ||
      nvml("nvmlDeviceGetMemoryInfo", handle, &memory) != 0) {
    return std::nullopt;
  }
  const bool idle = memory.used < memory.total / 8;
  return idle || (memory.free >= kLeastFree && memory.free >= memory.total / 2) ? memory.free : 0;
}

std::optional<int> emptiest(const Library& cuda, int count) {
  const Library nvml("libnvidia-ml.so.1");
  nvml("nvmlInit_v2");
  std::optional<int> best;
  std::optional<Bytes> most;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (const auto spare = spare_on(cuda, nvml, ordinal); spare > most) {
      most = spare;
      best = ordinal;
    }
  }
  if (most > 0) return best;
  say("busy", most ? "every GPU is busy" : "NVML does not tell whether a GPU is busy");
  return std::nullopt;
}

void allocate_on(const Library& cuda, int ordinal) {
  void* context = nullptr;
  unsigned long long address = 0;
  const auto fails = [&](const char* call, auto... arguments) {
    const int error = cuda(call, arguments...);
    if (error != 0) say("refused", error_text(cuda, call, error));
    return error != 0;
  };
  if (fails("cuDevicePrimaryCtxRetain", &context, device_at(cuda, ordinal)) ||
      fails("cuCtxSetCurrent", context) || fails("cuMemAlloc_v2", &address, kTestAllocation) ||
      fails("cuMemFree_v2", address)) {
    return;
  }
  say("allocated", std::to_string(ordinal));
}

}  // namespace

void run_gpu_job(std::optional<int> device) {
  const Library cuda("libcuda.so.1");
  if (!cuda) return say("missing", dlerror());
  const int error = cuda("cuInit", 0U);
  if (error == kStubLibrary) {
    return say("missing",
               "libcuda.so.1 is the toolkit's stub, which is only for linking; take its folder out "
               "of LD_LIBRARY_PATH");
  }
  if (error != 0) return say("broken", error_text(cuda, "cuInit", error));
  int version = 0;
  int count = 0;
  std::array<char, 256> name{};
  cuda("cuDriverGetVersion", &version);
  cuda("cuDeviceGetCount", &count);
  if (count == 0) return say("broken", "it has no device");
  cuda("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device_at(cuda, 0));
  say("version", fmt::format("{}.{}", version / 1000, version % 1000 / 10));
  say("devices", fmt::format("{} ({}{})", count_text(count, "GPU"),
                             count > 1 ? "the first is " : "", name.data()));
  if (!device) device = emptiest(cuda, count);
  if (device) allocate_on(cuda, *device);
}

}  // namespace oomtape
