#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>
#include <vector>

#include "libshim/loader/modules.h"
#include "libshim/stacks/native_stacks.h"
#include "libshim/thread_state.h"
#include "tests/libshim/scratch_tape.h"
#include "tests/stacks/random_frames.h"
#include "tests/support/catch.h"

namespace oomtape::testing {
namespace {

using Addresses = std::vector<std::uintptr_t>;

constexpr int kCapturesPerThread = 250'000;
constexpr std::size_t kOtherStack = 1 << 20;

shim::NativeStacks* stacks = nullptr;
shim::Catalog* catalog = nullptr;

// What one thread has seen.
struct Tally {
  bool beside_maker = false;
  int captures = 0;
  int unlike_libunwind = 0;
  int unlike_libgcc = 0;
  int reused_addresses = 0;
  std::set<shim::StackId> distinct;
  std::map<Addresses, shim::StackId> ids;  // for the libraries that are loaded now
};
thread_local Tally* tally = nullptr;

// The catalog's id for these addresses in the modules that have them now, past all of the cache.
shim::StackId id_of(const Addresses& addresses) {
  shim::StackId& id = tally->ids[addresses];
  if (id != shim::StackId{}) return id;
  std::vector<shim::FrameId> frames;
  for (const std::uintptr_t address : addresses) {
    const auto module = shim::module_at(address - 1);
    shim::Path path;
    frames.push_back(catalog->frame(
        module ? catalog->module(shim::describe_module(*module, path)) : shim::ModuleId{},
        address));
  }
  return id = catalog->stack(frames);
}

[[gnu::noinline]] void hook() {
  const shim::Caller caller = OOMTAPE_CALLER;
  const shim::StackId id = stacks->capture(caller);
  Addresses by_libunwind(shim::NativeStacks::kMostFrames);
  by_libunwind.resize(shim::unwind(shim::UnwindScope(), caller, by_libunwind));
  Addresses by_libgcc(1 + shim::NativeStacks::kMostFrames);
  by_libgcc.resize(
      backtrace(reinterpret_cast<void**>(by_libgcc.data()), static_cast<int>(by_libgcc.size())));
  ++tally->captures;
  tally->distinct.insert(id);
  if (id == shim::StackId{} || id != id_of(by_libunwind)) ++tally->unlike_libunwind;
  // Where a fiber's stack lies next to its maker's frame, libunwind goes on into that.
  if (tally->beside_maker) by_libunwind.resize(by_libgcc.size() - 1);
  if (!std::ranges::equal(std::span(by_libgcc).subspan(1), by_libunwind)) ++tally->unlike_libgcc;
}

void short_chain() { descend(static_cast<int>(random_numbers() % 3)); }

// The two libraries have their call at one offset, in frames of different sizes.
void through_library(const char* path) {
  static thread_local void* previous = nullptr;
  void* library = dlopen(path, RTLD_NOW);
  void* function = dlsym(library, "call_back");
  tally->reused_addresses += std::exchange(previous, function) == function ? 1 : 0;
  for (int i = 0; i < 50; ++i) reinterpret_cast<void (*)(void (*)())>(function)(short_chain);
  stacks->begin_unload();
  dlclose(library);
  stacks->end_unload(/*unloaded=*/true);
  tally->ids.clear();
}

[[gnu::noinline]] void on_fiber_within_own_stack() {
  std::array<char, kOtherStack> stack;
  tally->beside_maker = true;
  run_on_fiber(stack, short_chain);
  tally->beside_maker = false;
}

void on_signal_stack(std::span<char> memory) {
  const stack_t stack{memory.data(), 0, memory.size()};
  const stack_t none{nullptr, SS_DISABLE, 0};
  sigaltstack(&stack, nullptr);
  signal_frame(static_cast<int>(random_numbers() % 3));
  sigaltstack(&none, nullptr);
}

[[gnu::noinline]] void recurse(int depth) {  // NOLINT(misc-no-recursion)
  depth == 0 ? short_chain() : recurse(depth - 1);
  sink = depth;
}

void capture_many(int seed, Tally* result) {
  shim::this_thread.find_stack();
  random_numbers.seed(seed);
  innermost = hook;
  tally = result;
  // With small sizes, different chains often end at one depth, over each other's stale slots.
  most_alloca = seed % 2 == 0 ? 64 : 3'000;
  std::vector<char> other_stack(kOtherStack);
  for (int i = 0, loads = 0; tally->captures < kCapturesPerThread; ++i) {
    odd_frames = i % 100 == 0;
    descend(static_cast<int>(random_numbers() % 6));
    if (i % 200 == 1) run_on_fiber(other_stack, short_chain);
    if (i % 200 == 2) on_fiber_within_own_stack();
    if (i % 200 == 3) on_signal_stack(other_stack);
    if (i % 500 == 4) recurse(static_cast<int>(240 + random_numbers() % 20));  // around the cut
    if (seed == 0 && i % 10'000 == 5) {
      for (int n = 0; n < 3; ++n) through_library(++loads % 2 == 0 ? LIBRARY_200 : LIBRARY_600);
    }
  }
}

TEST_CASE("A million varied captures on four threads equal libunwind's own, and libgcc's") {
  shim::load_unwinder();
  ScratchTape tape(64 * kMiB);
  shim::NativeStacks native_stacks(tape->catalog);
  stacks = &native_stacks;
  catalog = &tape->catalog;
  std::array<Tally, 4> tallies;
  {
    std::array<std::jthread, tallies.size()> threads;
    for (int i = 0; i < std::ssize(threads); ++i)
      threads[i] = std::jthread(capture_many, i, &tallies[i]);
  }
  for (const Tally& each : tallies) {
    CHECK(each.unlike_libunwind == 0);
    CHECK(each.unlike_libgcc == 0);
    CHECK(each.distinct.size() > 3'000);
  }
  CHECK(tallies[0].reused_addresses > 10);
}

}  // namespace
}  // namespace oomtape::testing
