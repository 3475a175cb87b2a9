// Interposes dlsym and cuMemAlloc as GPU-sharing tools do. It says what it sees, and throws when
// asked for 777 bytes.
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "libshim/arch/machine.h"

namespace {

void* libc_dlsym(void* handle, const char* name) {
  void* function = dlvsym(RTLD_NEXT, "dlsym", OOMTAPE_FIRST_GLIBC);
  return reinterpret_cast<decltype(&dlsym)>(function)(handle, name);
}

int wrapper(void* out, size_t size) {
  std::printf("interposer saw %zu\n", size);
  if (size == 777) throw std::runtime_error("over quota");
  void* real = libc_dlsym(RTLD_NEXT, "cuMemAlloc_v2");
  return reinterpret_cast<decltype(&wrapper)>(real)(out, size);
}

}  // namespace

extern "C" int cuMemAlloc_v2(void* out, size_t size) { return wrapper(out, size); }

extern "C" void* dlsym(void* handle, const char* name) noexcept {
  return std::strcmp(name, "cuMemAlloc_v2") == 0 ? reinterpret_cast<void*>(wrapper)
                                                 : libc_dlsym(handle, name);
}
