// TensorFlow's real CPU BFC allocator, without Python and without TensorFlow's headers.
#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

namespace oomtape::cpu_bfc {

inline constexpr std::size_t kMiB = 1 << 20;

// Set these first: what the program's TF_Version gives, and libtensorflow_framework, opened
// globally.
inline const char* version = nullptr;
inline void* library = nullptr;

template <class Function>
Function* function(const std::string& name) {
  void* address = dlsym(RTLD_DEFAULT, name.c_str());
  if (address == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<Function*>(address);
}

inline bool has(const std::string& name) { return dlsym(library, name.c_str()) != nullptr; }

using Attributes = std::array<std::uint64_t, 4>;
using Object = std::array<std::uint64_t, 32>;  // room for any of TensorFlow's that is made here

class Allocator {
 public:
  explicit Allocator(std::size_t limit) {
    setenv("TF_CPU_ALLOCATOR_USE_BFC", "true", 1);
    setenv("TF_CPU_BFC_MEM_LIMIT_IN_MB", std::to_string(limit / kMiB).c_str(), 1);
    void* state = function<void*()>("_ZN10tensorflow12ProcessState9singletonEv")();
    self_ =
        function<void*(void*, int)>("_ZN10tensorflow12ProcessState15GetCPUAllocatorEi")(state, 0);
    allocate_ = method<Allocate>("11AllocateRawEmmRKNS_20AllocationAttributesE");
    free_ = method<Free>("13DeallocateRawEPv");
    // Up to 2.3 the attributes start with no_retry_on_failure, and then with its opposite.
    flag_means_retry_ = strverscmp(version, "2.4") >= 0;
  }

  void* allocate(std::size_t size, bool retry) {
    return allocate_(self_, 64, size, attributes(retry).data());
  }
  void free(void* chunk) { free_(self_, chunk); }

  [[nodiscard]] void* object() const { return self_; }
  [[nodiscard]] Attributes attributes(bool retry) const {
    return {retry == flag_means_retry_ ? 1U : 0U};
  }

 private:
  using Allocate = void*(void*, std::size_t, std::size_t, const void*);
  using Free = void(void*, void*);

  // What the vtable has, whose slots move between releases.
  template <class Function>
  static Function* method(const std::string& name) {
    const std::string tsl = "_ZN3tsl12BFCAllocator" + name;
    return function<Function>(has(tsl) ? tsl : "_ZN10tensorflow12BFCAllocator" + name);
  }

  Allocate* allocate_ = nullptr;
  Free* free_ = nullptr;
  void* self_ = nullptr;
  bool flag_means_retry_ = false;
};

}  // namespace oomtape::cpu_bfc
