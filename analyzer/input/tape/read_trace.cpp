#include "analyzer/input/tape/read_trace.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <memory>
#include <span>

#include "analyzer/input/tape/trace_builder.h"

namespace oomtape {
namespace {

// A window has to hold several steps, and a job with more live chunks has longer ones.
constexpr std::uint64_t kShortestWindow = 1 << 18;  // events
constexpr std::uint64_t kLongestWindow = 1 << 20;
constexpr std::uint64_t kEventsPerLiveChunk = 64;
// Start-up and the peak need only a few steps.
constexpr std::uint64_t kShortWindowShare = 4;
constexpr std::size_t kMostCheckpoints = 24;
constexpr std::size_t kManyLiveChunks = 2048;
constexpr Bytes kLeastLifeBytes = 5;  // of the tape

// Counts of events, both included.
struct Window {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
};

std::vector<Window> windows_of(const TapePool& pool, std::uint64_t live) {
  const ReplayState& end = *pool.end;
  const std::uint64_t length =
      std::clamp(live * kEventsPerLiveChunk, kShortestWindow, kLongestWindow);
  const auto before = [](std::uint64_t sequence, std::uint64_t events) {
    return Window{saturating_sub(sequence, events), sequence};
  };
  std::vector<Window> wanted{{0, length / kShortWindowShare},
                             before(end.peak_sequence, length / kShortWindowShare),
                             before(end.sequence, length)};
  for (const std::uint64_t sequence : pool.turning_points)
    wanted.push_back(before(sequence, length));
  std::uint64_t next = 0;
  for (const TapeChain* segment : pool.history.segments()) {
    if (segment->sequence < next) continue;
    wanted.push_back({segment->sequence, segment->sequence});
    next = segment->sequence + end.sequence / kMostCheckpoints;
  }
  std::ranges::sort(wanted, {}, &Window::from);
  std::vector<Window> windows;
  for (const Window& window : wanted) {
    if (windows.empty() || window.from > windows.back().to) windows.push_back(window);
    windows.back().to = std::max(windows.back().to, window.to);
  }
  return windows;
}

// A segment, and the windows that reach into it.
struct Stretch {
  const TapeChain* segment = nullptr;
  std::vector<Window> windows;
};

std::vector<Stretch> stretches_of(const std::vector<const TapeChain*>& segments,
                                  const std::vector<Window>& windows) {
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const std::uint64_t next = i + 1 < segments.size() ? segments[i + 1]->sequence : UINT64_MAX;
    Stretch stretch{segments[i]};
    std::ranges::copy_if(windows, std::back_inserter(stretch.windows), [&](const Window& window) {
      return window.to >= segments[i]->sequence && window.from < next;
    });
    if (!stretch.windows.empty()) stretches.push_back(std::move(stretch));
  }
  return stretches;
}

// Takes the page faults of the first few megabytes, which would be a quarter of the time to fill
// them.
void populate(std::span<Life> room) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which Linux before 5.14 refuses
  const auto page = static_cast<std::size_t>(getpagesize());
  void* start = room.data();
  std::size_t size = std::min<Bytes>(room.size_bytes(), 8 * kMiB);
  if (std::align(page, page, start, size) != nullptr) {
    madvise(start, size / page * page, kPopulateWrite);
  }
}

Trace read_windows(TapeContext& tape, const TapePool& pool, const std::vector<Window>& windows,
                   std::size_t live_chunks) {
  std::uint64_t expected = 0;
  for (const Window& window : windows) expected += (window.to - window.from) / 2 + 2 * live_chunks;
  TraceBuilder builder(
      tape, pool, std::min({expected, pool.end->allocations, tape.image.size() / kLeastLifeBytes}));
  const std::vector<Stretch> stretches = stretches_of(pool.history.segments(), windows);
  // With a large live set, each checkpoint is read while the segment before it is played.
  const bool ahead = live_chunks >= kManyLiveChunks;
  const auto start = [&](std::size_t index) {
    return std::async(ahead ? std::launch::async | std::launch::deferred : std::launch::deferred,
                      [&, index, room = builder.room()] {
                        if (ahead) populate(room);
                        return SegmentReplay::start(tape.image, *stretches[index].segment);
                      });
  };
  std::future<std::optional<SegmentReplay>> next;
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    if (i == 0) next = start(0);
    std::optional<SegmentReplay> replay = next.get();
    if (i + 1 < stretches.size()) next = start(i + 1);
    if (!replay) continue;
    for (const Window& window : stretches[i].windows) {
      while (replay->state().sequence < window.from && replay->step()) {
      }
      builder.follow(*replay, window.to);
    }
  }
  return builder.finish();
}

}  // namespace

Trace read_trace(TapeContext& tape, const TapePool& pool, std::size_t live_chunks) {
  return read_windows(tape, pool, windows_of(pool, live_chunks), live_chunks);
}

Trace read_history(TapeContext& tape, const TapePool& pool) {
  return read_windows(tape, pool, {{0, pool.end->sequence}}, pool.end->live.size());
}

}  // namespace oomtape
