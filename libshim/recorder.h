// This process's recording. There is none until a probe has something to record, and a forked
// child leaves its parent's behind and starts its own.
#pragma once

#include <atomic>

#include "libshim/base/pages.h"
#include "libshim/stacks/native_stacks.h"
#include "libshim/stacks/python/python_stacks.h"
#include "libshim/tape/tape.h"
#include "libshim/thread_state.h"

#define OOMTAPE_EXPORT extern "C" [[gnu::visibility("default")]]

namespace oomtape::shim {

class Recorder {
 public:
  // Starts recording if need be, and makes this_thread ready. Null if there can be no tape. It may
  // call the loader, so hold no lock, unless the thread has been here before.
  static Recorder* enter() {
    Recorder* recorder = current();
    return recorder != nullptr && this_thread.id != 0 ? recorder : enter_slowly();
  }
  // The same, but it never starts a tape.
  static Recorder* enter_if_started() { return current() != nullptr ? enter() : nullptr; }
  // Safe in a signal handler.
  static Recorder* current() { return current_.load(std::memory_order_acquire); }

  Recorder(const TapeFile& file, std::span<layout::Block> blocks, std::uint64_t limit, Clock clock)
      : tape(file, blocks, limit, clock) {}

  // Who is calling a hook. `parts` has what the framework knows of the site.
  Origin origin(const Caller& caller, const SiteParts& parts = {}, const Step& step = {});
  // Call after each allocation that the job's own code receives.
  void note_progress() {
    if (this_thread.awaits_progress != RefusalId{}) note_resumed();
  }

  Tape tape;
  NativeStacks stacks{tape.catalog};
  PythonStacks python_stacks{tape.catalog};

 private:
  static Recorder* enter_slowly();
  static void abandon_in_child();
  void note_resumed();

  static inline constinit std::atomic<Recorder*> current_ = nullptr;
};

// A probe's state for one recording, made from the Recorder on first use. Declare it constinit.
template <class State>
class PerTape {
 public:
  // Null only if there is no memory.
  State* get(Recorder& recorder) {
    Owned* owned = owned_.load(std::memory_order_acquire);
    return owned != nullptr && owned->recorder == &recorder ? &owned->state : make(recorder, owned);
  }

 private:
  struct Owned {
    explicit Owned(Recorder& owner) : recorder(&owner), state(owner) {}
    Recorder* recorder;
    State state;
  };

  [[gnu::noinline]] State* make(Recorder& recorder, Owned* owned) {
    auto* fresh = make_lasting<Owned>(recorder);
    if (fresh == nullptr) return nullptr;
    return owned_.compare_exchange_strong(owned, fresh) ? &fresh->state : &owned->state;
  }

  std::atomic<Owned*> owned_ = nullptr;
};

}  // namespace oomtape::shim
