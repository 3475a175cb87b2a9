#include "libshim/stacks/python/python_stacks.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <utility>

#include "libshim/base/pages.h"
#include "libshim/base/system.h"
#include "libshim/stacks/python/frame_cache.h"
#include "libshim/stacks/python/interpreter.h"

namespace oomtape::shim {
namespace {

constexpr std::size_t kInnermost = PythonStacks::kInnermostFrames;
constexpr std::size_t kOutermost = PythonStacks::kOutermostFrames;
constexpr std::size_t kMostFrames = kInnermost + kOutermost;
// Bounds the time that a runaway recursion costs.
constexpr std::size_t kMostLinks = 1 << 14;
constexpr std::uint32_t kNoMoreSearches = std::numeric_limits<std::uint32_t>::max();

// Frames, innermost first. Past kMostFrames, each new one replaces the oldest of the outermost.
class Trail {
 public:
  // `frame` is 0 for a call of the evaluator that is running none.
  void add(PythonObject frame, bool entry) { marks_[place_of(count_++)] = frame | (entry ? 1 : 0); }

  // The latest frame was its call's first.
  void end_call() {
    if (count_ == 0 || (marks_[place_of(count_ - 1)] & 1) != 0) return add(0, true);
    marks_[place_of(count_ - 1)] |= 1;
  }

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] PythonObject frame(std::size_t index) const {
    return marks_[place_of(index)] & ~PythonObject{1};
  }
  [[nodiscard]] bool is_entry(std::size_t index) const {
    return (marks_[place_of(index)] & 1) != 0;
  }

 private:
  static std::size_t place_of(std::size_t index) {
    return index < kInnermost ? index : kInnermost + (index - kInnermost) % kOutermost;
  }

  std::array<PythonObject, kMostFrames> marks_;
  std::size_t count_ = 0;
};

}  // namespace

class PythonStacks::Reader {
 public:
  Reader(const Interpreter& interpreter, Catalog& catalog)
      : interpreter_(interpreter),
        catalog_(catalog),
        cache_(catalog),
        read_(reader_for(interpreter.layout, std::make_index_sequence<kPythonLayouts.size()>())) {}

  WaitingFrame read() { return cache_ ? (this->*read_)() : WaitingFrame{}; }

 private:
  using Read = WaitingFrame (Reader::*)();

  template <std::size_t... Row>
  static Read reader_for(std::size_t layout, std::index_sequence<Row...> /*rows*/) {
    return std::array<Read, sizeof...(Row)>{&Reader::read_as<kPythonLayouts[Row]>...}[layout];
  }

  // Finalization frees the states of daemon threads under them, after it has lowered this flag.
  // So a value read from a state is good if the flag is still up afterwards.
  [[nodiscard]] PythonObject read_state(PythonObject state, int offset) const {
    const PythonObject value = state != 0 ? field(state, offset) : 0;
    return value != 0 && interpreter_.is_initialized() != 0 ? value : 0;
  }

  template <PythonLayout L>
  [[nodiscard]] PythonFrame<L> innermost_frame() const {
    if (interpreter_.is_initialized() == 0) return {};
    const PythonObject top = read_state(interpreter_.thread_state(), L.thread_frame);
    return {L.cframe_frame != kAbsent ? read_state(top, L.cframe_frame) : top};
  }

  template <PythonLayout L>
  WaitingFrame read_as() {
    const PythonFrame<L> frame = innermost_frame<L>();
    if (frame.address == 0) return {};
    if (frame.address == this_thread.python_caller.address) return this_thread.python_caller;
    return {frame.address, read_from(frame)};
  }

  template <PythonLayout L>
  [[gnu::noinline]] StackId read_from(PythonFrame<L> frame) {
    Trail trail;
    for (std::size_t links = 0; frame.address != 0 && links < kMostLinks; ++links) {
      if (frame.is_marker()) {
        trail.end_call();
      } else if (field(frame.code().address, L.object_type) == interpreter_.code_type) {
        trail.add(frame.address, frame.is_entry());
        cache_.prepare(frame);
      }
      frame = frame.previous();
    }
    if (trail.count() == 0) return {};

    std::array<PythonFrameId, kMostFrames + 1> ids;
    std::size_t count = 0;
    for (std::size_t i = 0; i < trail.count(); ++i) {
      if (i == kInnermost && trail.count() > kMostFrames) [[unlikely]] {
        ids[count++] = mark_cut();
        if (frame.address != 0) break;  // the outer end was never reached
        i = trail.count() - kOutermost;
      }
      const PythonFrameId id =
          trail.frame(i) != 0 ? cache_.identify(PythonFrame<L>{trail.frame(i)}, trail.is_entry(i))
                              : catalog_.python_frame({}, {}, 0, /*entry=*/true);
      if (id == PythonFrameId{}) return {};
      ids[count++] = id;
    }
    return catalog_.python_stack({ids.data(), count});
  }

  [[gnu::noinline]] PythonFrameId mark_cut() {
    if (!cut_.load(std::memory_order_relaxed) && !cut_.exchange(true)) {
      catalog_.note("Python stacks of more than %zu frames are cut after the innermost %zu.",
                    kMostFrames, kInnermost);
    }
    return {};
  }

  Interpreter interpreter_;
  Catalog& catalog_;
  FrameCache cache_;
  Read read_;
  std::atomic<bool> cut_ = false;
};

StackId PythonStacks::read(Reader& reader) { return reader.read().stack; }

WaitingFrame PythonStacks::capture_caller() {
  Reader* reader = reader_.load(std::memory_order_acquire);
  return reader != nullptr ? reader->read() : WaitingFrame{0, capture({})};
}

// Threads that come here together each search, as one that waited might hold the loader's lock.
[[gnu::noinline]] StackId PythonStacks::search(StackId native) {
  const KeepErrno keep;
  const UnwindScope scope;
  std::uint32_t unsearched = unsearched_;
  const auto library = find_interpreter(scope, /*in_global_scope=*/unsearched == 0);
  if (!library) {
    unsearched_.compare_exchange_strong(unsearched, std::max(unsearched, raw(native) + 1));
    return {};
  }
  const auto interpreter = examine_interpreter(scope, *library, catalog_);
  Reader* reader = interpreter ? make_lasting<Reader>(*interpreter, catalog_) : nullptr;
  if (reader == nullptr) {
    unsearched_ = kNoMoreSearches;
    return {};
  }
  reader_.store(reader, std::memory_order_release);  // pairs with the load in capture
  return read(*reader);
}

}  // namespace oomtape::shim
