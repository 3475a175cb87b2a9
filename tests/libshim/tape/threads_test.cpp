#include <thread>

#include "tests/libshim/scratch_tape.h"
#include "tests/support/catch.h"

namespace oomtape::testing {
namespace {

TEST_CASE("Threads that share pools, sites and refusals lose nothing") {
  constexpr int kThreads = 6;
  constexpr Address kPerThread = 20'000;
  ScratchTape tape(512 * kKiB);
  const std::array pools = {&tape.add_pool("a"), &tape.add_pool("b")};
  const auto work = [&](std::uint32_t thread) {
    shim::Pool& pool = *pools[thread % 2];
    for (Address i = 0; i < kPerThread; ++i) {
      const Address address = (thread * kPerThread + i + 1) * 256;
      const shim::Origin origin{thread, tape.site("op" + std::to_string(i % 300))};
      shim::Pool::Held(pool).allocate({address, 256, 256}, origin);
      if (i % 1'000 != 0) shim::Pool::Held(pool).free(address, wire::KIND_PLAIN, {thread});
      if (i % 500 == 0) tape.refuse(pool, kGiB, origin.site, i % 1'000 == 0);
      if (i % 100 == 0) tape->samples.append(shim::Message().wrap(wire::Records::host_samples));
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(work, thread);
  }
  const Process process = tape.read();
  CHECK(process.complete);
  for (const Pool& pool : process.pools) {
    CHECK(pool.allocations == kThreads / 2 * kPerThread);
    CHECK(pool.end->chunks.size() == kThreads / 2 * kPerThread / 1'000);
    CHECK(refusals(pool, true) + refusals(pool, false) == kThreads / 2 * kPerThread / 500);
  }
}

TEST_CASE("A Mutex admits one thread at a time, and keeps errno, also when its holder sleeps") {
  constexpr int kThreads = 8;
  constexpr int kTurns = 20'000;
  shim::Mutex mutex;
  int turns = 0;
  int errno_changes = 0;
  {
    std::array<std::jthread, kThreads> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < kTurns; ++i) {
          errno = EDOM;
          const shim::Lock lock(mutex);
          errno_changes += errno != EDOM ? 1 : 0;
          const int before = turns;
          if (i % 5'000 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));
          turns = before + 1;
        }
      });
    }
  }
  CHECK(turns == kThreads * kTurns);
  CHECK(errno_changes == 0);
}

}  // namespace
}  // namespace oomtape::testing
