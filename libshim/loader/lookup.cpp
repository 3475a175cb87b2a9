#include "libshim/loader/lookup.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "libshim/arch/machine.h"
#include "libshim/base/pages.h"
#include "libshim/base/system.h"
#include "libshim/loader/modules.h"

// The linker's names for the ends of this library.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start, _end;

namespace oomtape::shim {
namespace {

template <class Pointer>
Pointer without_error(Pointer result) {
  if (result == nullptr) dlerror();
  return result;
}

DlsymFunction* libc_dlsym() {
  static constinit std::atomic<void*> function = nullptr;
  for (const char* version : {"GLIBC_2.34", OOMTAPE_FIRST_GLIBC}) {
    if (function == nullptr) function = without_error(dlvsym(RTLD_NEXT, "dlsym", version));
  }
  return reinterpret_cast<DlsymFunction*>(function.load());
}

void* library_at(const void* address) {
  const auto module = module_at(reinterpret_cast<std::uintptr_t>(address));
  return module && module->name[0] != '\0' ? open_loaded(module->name) : nullptr;
}

void* definition_in_any_library(const char* symbol) {
  for (std::size_t index = 1;; ++index) {
    Path name;
    std::size_t position = 0;
    const bool exists = find_module([&](const LoadedModule& module) {
                          if (position++ != index) return false;
                          return std::snprintf(name.data(), name.size(), "%s", module.name) >= 0;
                        }).has_value();
    if (!exists) return nullptr;
    void* library = open_loaded(name.data());
    if (library == nullptr) continue;
    void* definition = lookup_address(library, symbol);
    dlclose(library);
    if (definition != nullptr) return definition;
  }
}

}  // namespace

DlsymFunction* next_dlsym() {
  static constinit NextFunction<DlsymFunction> function("dlsym");
  return function.get();
}

bool is_in_shim(const void* address) { return &__ehdr_start <= address && address < &_end; }

void* lookup_address(void* handle, const char* name) {
  void* address = without_error(libc_dlsym()(handle, name));
  return is_in_shim(address) ? nullptr : address;
}

void* open_privately(const char* name) {
  return without_error(dlopen(name, RTLD_NOW | RTLD_LOCAL));
}

void* open_bundled(const char* name) {
  Path shim;
  Dl_info info{};
  if (dladdr(&__ehdr_start, &info) != 0 && realpath(info.dli_fname, shim.data()) != nullptr) {
    *std::strrchr(shim.data(), '/') = '\0';
    Path path;
    const int length = std::snprintf(path.data(), path.size(), "%s/oomtape/%s", shim.data(), name);
    void* library = length < PATH_MAX ? open_privately(path.data()) : nullptr;
    if (library != nullptr) return library;
  }
  return open_privately(name);
}

void* open_loaded(const char* name) { return without_error(dlopen(name, RTLD_LAZY | RTLD_NOLOAD)); }

void* library_defining(const char* symbol, const void* user) {
  void* definition = lookup_address(RTLD_NEXT, symbol);
  if (void* own = definition == nullptr ? library_at(user) : nullptr) {
    definition = lookup_address(own, symbol);
    dlclose(own);
  }
  if (definition == nullptr) definition = definition_in_any_library(symbol);
  return definition != nullptr ? library_at(definition) : nullptr;
}

[[gnu::noinline]] const Originals::Set& Originals::resolve(std::size_t symbol, const void* user) {
  const KeepErrno keep;
  void* library = library_defining(symbols_[symbol], user);
  Set* set = library != nullptr ? make_lasting<Set>() : nullptr;
  if (set == nullptr) {
    say("undefined symbol: %s", symbols_[symbol]);  // and end as the loader would have
    _exit(127);
  }
  const auto address = reinterpret_cast<std::uintptr_t>(user);
  const auto module = module_at(address);
  set->begin = module ? module->begin : address;
  set->end = module ? module->end : address + 1;
  set->library = library;
  for (std::size_t i = 0; i < symbols_.size(); ++i) {
    set->functions[i] = lookup_address(library, symbols_[i]);
  }
  set->next = sets_;
  while (!sets_.compare_exchange_weak(set->next, set)) {
  }
  return *set;
}

}  // namespace oomtape::shim
