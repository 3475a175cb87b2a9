// The calling thread's native stack, as an id in the catalog.
//
// libunwind is asked once for each return address how to step from it. After that a stack is
// walked by those rules, with no lock and no system call, and reads only the thread's own stack.
// The next time, WalkMemo recognises it.
// A frame that has no such rule, or a stack that is not the thread's own, goes to libunwind whole.
#pragma once

#include <atomic>
#include <cstdint>

#include "libshim/stacks/unwinder.h"
#include "libshim/stacks/walk_memo.h"
#include "libshim/tape/catalog.h"

namespace oomtape::shim {

class NativeStacks {
 public:
  static constexpr std::size_t kMostFrames = 256;  // the innermost are kept

  explicit NativeStacks(Catalog& catalog);

  // Of a hook that is still running. It may take the loader's lock, so hold none of the shim's.
  StackId capture(const Caller& caller);

  // Around the job's dlclose: another library may get the addresses before it returns.
  void begin_unload() { ++unloading_; }
  void end_unload(bool unloaded);

 private:
  struct alignas(8) Known {
    FrameId frame{};
    StepRule rule;
  };
  struct Entry {
    std::uintptr_t ip;
    std::atomic<Known> known;
  };

  StackId walk(const Caller& caller, const WalkMemo::Start& start);
  StackId walk_with_libunwind(const Caller& caller);
  std::atomic<Entry*>& slot_for(std::uintptr_t ip);
  Entry* entry_for(std::uintptr_t ip);
  Known learn(Entry& entry, const Caller& frame);
  FrameId identify(const UnwindScope& scope, std::uintptr_t ip, bool& in_module);

  Catalog& catalog_;
  Mutex mutex_;  // for adding entries
  std::atomic<Entry*>* slots_;
  Entry* entries_;
  std::atomic<std::size_t> entry_count_ = 0;
  std::atomic<int> unloading_ = 0;
  std::atomic<std::uint64_t> generation_ = 0;  // how often code was unloaded
  WalkMemo memo_;
};

}  // namespace oomtape::shim
