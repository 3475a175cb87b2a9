// Tells the GraphRunners of TensorFlow's graphs and PyTorch's backward passes, by interposition.
#include <array>

#include "libshim/base/guarded_call.h"
#include "libshim/base/system.h"
#include "libshim/loader/hook.h"
#include "libshim/loader/lookup.h"
#include "libshim/recorder.h"
#include "libshim/stacks/python/graph_runner.h"

namespace oomtape::shim {
namespace {

enum Symbol : std::size_t {
#define HOOK(id, handler, runner, name) k_##id,
#include "libshim/probes/graphs/graph_symbols.inc"
  kSymbolCount
};

constexpr std::array<const char*, kSymbolCount> kSymbols = {
#define HOOK(id, handler, runner, name) name,
#include "libshim/probes/graphs/graph_symbols.inc"
};

constinit Originals originals(kSymbols);

struct Call {
  Symbol symbol;
  const void* caller;
  Arguments arguments;

  Word forward() const {
    return arguments.pass_to(originals.find(symbol, caller).functions[symbol]);
  }
};

// The native stack is not needed, so this looks for the interpreter only if nothing has yet.
WaitingFrame python_caller() {
  const KeepErrno keep;
  Recorder* recorder = Recorder::enter_if_started();
  return recorder != nullptr ? recorder->python_stacks.capture_caller() : WaitingFrame{};
}

Word run_graph(GraphRunner& runner, const Call& call) {
  this_thread.python_caller = python_caller();
  const StackId stack = this_thread.python_caller.stack;
  const auto end = [&] {
    runner.end(stack);
    this_thread.python_caller = {};
  };
  Word result = 0;
  runner.begin(stack);
  guarded_call([&] { result = call.forward(); }, end);
  end();
  return result;
}

// A pass that a worker starts, as checkpointing does, is part of the pass that the worker is in.
Word run_backward(GraphRunner& runner, const Call& call) {
  return GraphRunner::employer() == &runner ? call.forward() : run_graph(runner, call);
}

Word lose_track(GraphRunner& runner, const Call& call) {
  runner.lose_track();
  return call.forward();
}

// The argument says whether eager ops are queued, to run after their calls have returned.
template <std::size_t Index>
Word lose_track_if(GraphRunner& runner, const Call& call) {
  return call.arguments.flag(Index) ? lose_track(runner, call) : call.forward();
}

Word work(GraphRunner& runner, const Call& call) {
  runner.enlist();
  return call.forward();
}

}  // namespace

#define HOOK(id, handler, runner, name)                                               \
  OOMTAPE_HOOK(graph_hook_##id, name) {                                               \
    return handler(runner, {k_##id, __builtin_return_address(0), OOMTAPE_ARGUMENTS}); \
  }
#include "libshim/probes/graphs/graph_symbols.inc"

}  // namespace oomtape::shim
