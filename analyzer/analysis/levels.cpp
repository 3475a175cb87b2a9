#include "analyzer/analysis/levels.h"

#include <algorithm>
#include <array>
#include <utility>

namespace oomtape {
namespace {

using LevelSink = std::function<void(const Level&)>;

// The events that one set of points stands for.
class Burst {
 public:
  static constexpr std::uint64_t kPoints = 3;

  explicit Burst(const LevelSink& sink) : sink_(sink) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }

  void add(const Level& level) {
    auto& [least, most, most_reserved, last] = points_;
    last = {++size_, level};
    if (size_ == 1 || level.in_use < least.second.in_use) least = last;
    if (size_ == 1 || level.in_use > most.second.in_use) most = last;
    if (size_ == 1 || level.reserved > most_reserved.second.reserved) most_reserved = last;
  }

  void end() {
    if (std::exchange(size_, 0) == 0) return;
    std::ranges::sort(points_, {}, &Point::first);
    std::uint64_t told = 0;
    for (const auto& [number, level] : points_) {
      if (std::exchange(told, number) != number) sink_(level);
    }
  }

 private:
  using Point = std::pair<std::uint64_t, Level>;

  const LevelSink& sink_;
  std::uint64_t size_ = 0;
  std::array<Point, 4> points_;
};

void fill(const Gap& gap, const std::vector<Interval>& timeline, const LevelSink& sink) {
  auto interval = std::ranges::upper_bound(timeline, gap.from, {}, &Interval::start);
  if (interval != timeline.begin()) --interval;
  for (; interval != timeline.end() && interval->start < gap.to; ++interval) {
    sink({std::max(interval->start, gap.from), interval->most_in_use, interval->most_reserved});
  }
}

}  // namespace

std::vector<Gap> play_levels(const Pool& pool, const EventSource& events, std::uint64_t most,
                             const LevelSink& sink) {
  // A first pass would count them exactly, at twice the cost. No default ring holds more than this.
  constexpr std::uint64_t kMostEvents = 1 << 24;
  const std::uint64_t expected = std::min(2 * pool.allocations.value_or(0), kMostEvents);
  const std::uint64_t longest = expected <= most ? 1 : 1 + expected * Burst::kPoints / (most + 1);
  const Time start = pool.timeline.empty() ? Time() : pool.timeline.front().start;
  // A level that lasted this long would show in a drawing, so it ends its burst.
  const Duration pause = (pool.end ? pool.end->time.value_or(start) - start : Duration()) /
                         static_cast<std::int64_t>(most / Burst::kPoints + 1);

  std::vector<Gap> gaps;
  Burst burst(sink);
  Time previous = start;
  std::uint64_t number = 0;
  events(pool, [&](const Event& event) {
    if (!event.time) return;
    const bool is_gap = event.kind == Event::Kind::kGap;
    if (is_gap || burst.size() >= longest || *event.time - previous > pause) burst.end();
    if (is_gap) fill(gaps.emplace_back(Gap{previous, *event.time}), pool.timeline, sink);
    previous = *event.time;
    burst.add({*event.time, event.in_use, event.reserved, ++number});
  });
  burst.end();
  return gaps;
}

}  // namespace oomtape
