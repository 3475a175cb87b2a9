// Room beside a fact for what an analysis has worked out from it. The fact must not change
// afterwards. A copy starts blank. Threads may share one, and may then each work a thing out.
#pragma once

#include <any>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

namespace oomtape {

// A few small numbers, for a fact that is asked about millions of times.
class NumberMemo {
 public:
  NumberMemo() = default;
  NumberMemo(const NumberMemo& /*other*/) noexcept {}
  NumberMemo& operator=(NumberMemo /*other*/) noexcept {  // NOLINT(*-value-param): moves too
    for (auto& slot : slots_) slot = 0;
    return *this;
  }
  ~NumberMemo() = default;

  template <std::size_t kSlot, class Work>
  auto get(const Work& work) const {
    std::atomic<std::uint32_t>& slot = std::get<kSlot>(slots_);
    std::uint32_t known = slot.load(std::memory_order_relaxed);
    if (known == 0) slot = known = static_cast<std::uint32_t>(work()) + 1;
    return static_cast<decltype(work())>(known - 1);
  }

 private:
  mutable std::array<std::atomic<std::uint32_t>, 8> slots_{};  // each plus 1
};

// Answers of one type, by key.
class Memo {
 public:
  Memo() = default;
  Memo(const Memo& /*other*/) noexcept {}
  Memo& operator=(Memo /*other*/) noexcept {  // NOLINT(*-value-param): moves too
    answers_.clear();
    return *this;
  }
  ~Memo() = default;

  template <class Work>
  auto get(std::uint64_t key, const Work& work) const {
    std::unique_lock lock(mutex_);
    if (!answers_.contains(key)) {
      lock.unlock();
      std::any answer = work();
      lock.lock();
      answers_.try_emplace(key, std::move(answer));
    }
    return std::any_cast<decltype(work())>(answers_.at(key));
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::uint64_t, std::any> answers_;
};

}  // namespace oomtape
