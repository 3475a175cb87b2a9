// Random chains of calls through every kind of frame.
#pragma once

#include <alloca.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <random>
#include <span>

namespace oomtape::testing {

inline thread_local std::mt19937 random_numbers;
inline thread_local void (*innermost)() = nullptr;
inline thread_local bool odd_frames = false;  // those that only libunwind can step through
inline thread_local size_t most_alloca = 3'000;
inline thread_local volatile int sink = 0;
inline thread_local int depth_in_handler = 0;

// Calls `innermost` at the end of `depth` frames.
void descend(int depth);

template <size_t kSize>
[[gnu::noinline]] inline void fixed_frame(int depth) {
  std::array<volatile char, kSize> local;
  local[depth % kSize] = 1;
  descend(depth);
  sink = local[depth % kSize] != 0 ? 1 : 0;
}

[[gnu::noinline]] inline void variable_frame(int depth) {
  auto* local = static_cast<volatile char*>(alloca(1 + random_numbers() % most_alloca));
  local[0] = 1;
  descend(depth);
  sink = local[0] != 0 ? 1 : 0;
}

[[gnu::noinline]] inline void realigned_frame(int depth) {
  alignas(256) volatile int aligned = 1;
  auto* local = static_cast<volatile char*>(alloca(1 + random_numbers() % 500));
  local[0] = 1;
  descend(depth);
  sink = aligned + local[0];
}

// It uses the frame pointer's register for something else.
[[gnu::noinline]] inline void busy_frame(int depth) {
  const std::array<unsigned long, 6> values = {random_numbers(), random_numbers(),
                                               random_numbers(), random_numbers(),
                                               random_numbers(), random_numbers()};
  descend(depth);
  for (const unsigned long value : values) sink = static_cast<int>(value);
}

[[gnu::noinline]] inline void library_frame(int depth) {
  std::array<int, 2> numbers = {depth, depth};
  std::qsort(numbers.data(), numbers.size(), sizeof(int), [](const void* number, const void*) {
    descend(*static_cast<const int*>(number));
    return 0;
  });
}

[[gnu::noinline]] inline void signal_frame(int depth) {
  struct sigaction action {};
  action.sa_handler = [](int) {
    descend(depth_in_handler);
    sink = 1;
  };
  action.sa_flags = SA_NODEFER | SA_ONSTACK;
  sigaction(SIGUSR1, &action, nullptr);
  depth_in_handler = depth;
  std::raise(SIGUSR1);
}

[[gnu::noinline]] inline void descend(int depth) {
  constexpr std::array kFrames = {fixed_frame<8>, fixed_frame<5'000>, variable_frame, busy_frame,
                                  library_frame,  realigned_frame,    signal_frame};
  if (depth == 0) {
    innermost();
  } else {
    kFrames[random_numbers() % (kFrames.size() - (odd_frames ? 0 : 2))](depth - 1);
  }
  sink = depth;
}

inline void run_on_fiber(std::span<char> stack, void (*function)()) {
  ucontext_t home;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {stack.data(), 0, stack.size()};
  fiber.uc_link = &home;
  makecontext(&fiber, function, 0);
  swapcontext(&home, &fiber);
}

}  // namespace oomtape::testing
