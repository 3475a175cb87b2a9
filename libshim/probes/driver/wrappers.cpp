// The shim's exports of the driver's functions: one wrapper, and a row of the table for each.
#include "libshim/loader/lookup.h"
#include "libshim/probes/driver/actions.h"
#include "libshim/recorder.h"

namespace oomtape::shim {
namespace {

cu::Result get_proc_address(const Call& call, const char* name, void** out, int version,
                            cu::Word flags) {
  const cu::Result result = call.forward();
  if (result == cu::kSuccess && name != nullptr && out != nullptr) {
    *out = call.driver.wrapper_for(*out, name, version, flags).value_or(*out);
  }
  return result;
}

// The job found our export with no driver loaded. A framework's trampoline of the same name would
// load one, and come back through dlsym.
[[gnu::noinline]] cu::Result call_without_driver(Entry entry, const Caller& caller,
                                                 FunctionRef<cu::Result(void*)> invoke) {
  KeepErrno keep;
  const char* name = facts_of(entry).name.data();
  void* library = library_defining(name, reinterpret_cast<void*>(caller.ip));
  void* function = library != nullptr ? lookup_address(library, name) : nullptr;
  cu::Result result = cu::kNotInitialized;
  if (function != nullptr) keep.around([&] { result = invoke(function); });
  return result;
}

template <class Invoke, class Action>
cu::Result intercept(Entry entry, const Caller& caller, const Invoke& invoke,
                     const Action& action) {
  const Driver* driver = Driver::get();
  if (driver == nullptr) return call_without_driver(entry, caller, invoke);
  void* target = driver->next(entry);
  if (target == nullptr) return cu::kNotInitialized;
  // The driver, or a wrapper between us and it, is calling: that allocation is counted already.
  if (this_thread.in_driver)
    return invoke(driver->own(entry) != nullptr ? driver->own(entry) : target);

  KeepErrno keep;
  return action({entry, *driver, caller, [&] { return invoke(target); }, keep});
}

}  // namespace

using namespace cu;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ENTRY(name, lookup_name, version, parameters, arguments, action)               \
  OOMTAPE_EXPORT Result name parameters {                                              \
    return intercept(                                                                  \
        Entry::name, OOMTAPE_CALLER,                                                   \
        [&](void* real) { return reinterpret_cast<decltype(&name)>(real) arguments; }, \
        [&](const Call& call) { return action; });                                     \
  }
#include "libshim/loader/driver_entries.inc"

void* wrapper_of(Entry entry) {
  switch (entry) {
#define ENTRY(name, ...) \
  case Entry::name:      \
    return reinterpret_cast<void*>(&name);
#include "libshim/loader/driver_entries.inc"
    default:
      return nullptr;
  }
}
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace oomtape::shim
