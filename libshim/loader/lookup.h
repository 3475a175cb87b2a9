// Finding the functions that the shim stands in front of. All of this calls the loader, and none
// of it leaves an error for the job's dlerror to find.
#pragma once

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace oomtape::shim {

using DlsymFunction = void*(void*, const char*);

// The dlsym that the job would have called without us: libc's, or another preloaded library's.
DlsymFunction* next_dlsym();

// Through libc's own dlsym. Null where there is none, or it is the shim's.
void* lookup_address(void* handle, const char* name);

template <class Type>
Type* lookup(void* handle, const char* name) {
  return reinterpret_cast<Type*>(lookup_address(handle, name));
}

// A member that points to a function of the member `library`. `name` may be a macro.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define OOMTAPE_LIBRARY_FUNCTION(member, name) \
  decltype(&(name)) member = lookup<decltype(name)>(library, OOMTAPE_STRING(name))
#define OOMTAPE_STRING(text) #text
// NOLINTEND(bugprone-macro-parentheses)

bool is_in_shim(const void* address);

// Loads a library outside the global scope; null if it is not installed.
void* open_privately(const char* name);
// The same, but the copy in the folder `oomtape` beside the shim if there is one.
void* open_bundled(const char* name);
// A handle that keeps a library loaded; null if it is not loaded now.
void* open_loaded(const char* name);

// The library whose `symbol` the code or data at `user` would have been bound to without us.
// Frameworks are loaded with RTLD_LOCAL, and two of them may each have their own.
void* library_defining(const char* symbol, const void* user);

// The next definition of a function of libc's, found on first use. Declare it constinit.
template <class Function>
class NextFunction {
 public:
  explicit constexpr NextFunction(const char* name) : name_(name) {}

  Function* get() {
    if (function_ == nullptr) function_ = lookup<Function>(RTLD_NEXT, name_);
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

// The real functions behind a framework's hooks, for each library that uses them. All are found at
// the first call of any, so that a hook nested under a lock never has to call the loader.
class Originals {
 public:
  static constexpr std::size_t kMostSymbols = 96;

  struct Set {
    std::uintptr_t begin;  // of the library that uses them
    std::uintptr_t end;
    void* library;  // that defines them
    std::array<void*, kMostSymbols> functions;
    const Set* next;

    template <class Function>
    [[nodiscard]] Function* get(std::size_t symbol) const {
      return reinterpret_cast<Function*>(functions[symbol]);
    }
  };

  explicit constexpr Originals(std::span<const char* const> symbols) : symbols_(symbols) {}

  // A set that has `symbol`. `user` is the caller's address, or its object's vtable.
  const Set& find(std::size_t symbol, const void* user) {
    const auto address = reinterpret_cast<std::uintptr_t>(user);
    for (const Set* set = sets_.load(std::memory_order_acquire); set != nullptr; set = set->next) {
      if (set->begin <= address && address < set->end && set->functions[symbol] != nullptr) {
        return *set;
      }
    }
    return resolve(symbol, user);
  }

 private:
  const Set& resolve(std::size_t symbol, const void* user);

  std::span<const char* const> symbols_;
  std::atomic<const Set*> sets_ = nullptr;
};

}  // namespace oomtape::shim
