// The calling thread's Python stack, as an id in the catalog.
//
// Only this thread changes its own frames, and they keep their code objects alive, so they are read
// without the GIL. Nothing of the interpreter's is written.
#pragma once

#include <atomic>
#include <cstdint>

#include "libshim/tape/catalog.h"
#include "libshim/thread_state.h"

namespace oomtape::shim {

class PythonStacks {
 public:
  // A deeper stack loses its middle, and keeps both where the request was made and who began it.
  static constexpr std::size_t kInnermostFrames = 192;
  static constexpr std::size_t kOutermostFrames = 64;

  explicit PythonStacks(Catalog& catalog) : catalog_(catalog) {}

  // None if the thread is running no Python. An interpreter that is loaded later shows in a native
  // stack that is new, so until there is one, each new `native` starts a search for it. That takes
  // the loader's lock, so hold none of the shim's.
  StackId capture(StackId native) {
    if (Reader* reader = reader_.load(std::memory_order_acquire)) return read(*reader);
    return raw(native) >= unsearched_.load(std::memory_order_relaxed) ? search(native) : StackId{};
  }

  // The same, with its innermost frame. While that is this_thread.python_caller, no other is read.
  WaitingFrame capture_caller();

 private:
  class Reader;

  static StackId read(Reader& reader);
  StackId search(StackId native);

  Catalog& catalog_;
  std::atomic<Reader*> reader_ = nullptr;
  std::atomic<std::uint32_t> unsearched_ = 0;  // the least native stack that is new
};

}  // namespace oomtape::shim
