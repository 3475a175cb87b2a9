// Whether the memory of one origin rises step after step. docs/growth.md gives the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "analyzer/analysis/steps.h"

namespace oomtape {

struct Trend {
  Bytes accumulated = 0;
  std::optional<std::uint64_t> count;  // of chunks; absent where the same few get larger instead
  std::uint64_t steps = 0;             // over which it rose
  double bytes_per_step = 0;
  double bytes_per_second = 0;
  double steps_per_rise = 1;
  const Life* latest = nullptr;
  bool sizes_vary = false;
};

struct TrendQuestion {
  const Trace& trace;
  const Steps& steps;
  // Memory that was taken before this, and freed, was not freed in the normal course of the job.
  Tick last_refusal = 0;
  // How much larger than its request a chunk's recorded size may be.
  Bytes size_slack = 0;
};

// `lives` are those of one origin, by birth.
std::optional<Trend> trend_of(const TrendQuestion& question, std::span<const Life* const> lives);

// Growth is judged as of the start of the last step, which leaves out that step's activations.
inline Tick judged_at(const Steps& steps) {
  return steps.is_current ? steps.loop.starts.back() : steps.loop.end - 1;
}

// Rules out most sources as their chunks go by, which costs far less than to gather them.
class TrendSigns {
 public:
  // In the order of birth.
  void add(const Life& life, const Steps& steps) {
    sizes_vary_ |= size_.value_or(life.size) != life.size;
    size_ = life.size;
    if (life.is_live_at(judged_at(steps))) add_live(steps.number_at(life.born));
  }

  // False only where `trend_of` would find none.
  [[nodiscard]] bool may_show_trend() const;

 private:
  void add_live(std::uint64_t step);

  std::optional<Bytes> size_;
  bool sizes_vary_ = false;
  std::size_t live_ = 0;
  std::size_t rises_ = 0;
  std::uint64_t last_rise_ = 0;
};

}  // namespace oomtape
