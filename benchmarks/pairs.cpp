// The benchmarks' workloads: allocations and frees from many distinct stacks.
#include <alloca.h>
#include <sched.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <random>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "examples/simgpu/cuda_api.h"
#include "tests/tensorflow/cpu_bfc.h"

namespace {

namespace cpu_bfc = oomtape::cpu_bfc;

constexpr int kDeepest = 100;
// The frames of a stack that are not descents: the last one, replace, the thread's function and two
// that start a thread.
constexpr int kOtherFrames = 5;

std::optional<cpu_bfc::Allocator> bfc;

struct Worker {
  Worker(std::string_view allocator, int count)
      : on_driver(allocator == "driver"), on_bfc(allocator == "bfc"), live(count) {}

  // Frees one allocation, and makes a new one in its place.
  [[gnu::noinline]] void replace() {
    CUdeviceptr& slot = live[victim];
    if (on_driver) {
      cuMemFree_v2(slot);
      cuMemAlloc_v2(&slot, size);
    } else if (on_bfc) {
      if (slot != 0) bfc->free(reinterpret_cast<void*>(slot));
      slot = reinterpret_cast<CUdeviceptr>(bfc->allocate(size, /*retry=*/true));
    } else {
      std::free(reinterpret_cast<void*>(slot));
      slot = reinterpret_cast<CUdeviceptr>(std::malloc(size));
    }
  }

  bool on_driver;
  bool on_bfc;
  std::vector<CUdeviceptr> live;
  std::size_t victim = 0;
  std::size_t size = 0;
};

// Each bit of `path` chooses between two calls, and so between two return addresses.
template <int kDepth>
[[gnu::noinline]] int descend(Worker& worker, unsigned path) {
  if constexpr (kDepth == 0) {
    worker.replace();
    return 0;
  } else if (path % 2 == 0) {
    return descend<kDepth - 1>(worker, path / 2) + kDepth;
  } else {
    return descend<kDepth - 1>(worker, path / 2) ^ static_cast<int>(path);
  }
}

constexpr auto kDescents = []<int... kDepth>(std::integer_sequence<int, kDepth...>) {
  return std::array{&descend<kDepth>...};
}
(std::make_integer_sequence<int, kDeepest>());

// A chain of calls, which ends with a null.
struct Link {
  int (*call)(Worker&, const Link*);
};

// Frames of many sizes, a quarter of them with alloca.
template <int kKind>
[[gnu::noinline]] int mixed_frame(Worker& worker, const Link* link) {
  std::array<volatile char, 8 + 24 * kKind> fixed;
  volatile char* local = fixed.data();
  if constexpr (kKind % 4 == 0) local = static_cast<char*>(alloca(1 + worker.size % 256));
  *local = 1;
  if (link->call == nullptr) worker.replace();
  return (link->call != nullptr ? link->call(worker, link + 1) : 0) + *local;
}

constexpr auto kMixedFrames = []<int... kKind>(std::integer_sequence<int, kKind...>) {
  return std::array{&mixed_frame<kKind>...};
}
(std::make_integer_sequence<int, 32>());

struct Site {
  std::vector<Link> chain;
  std::size_t size;
};

// A random tree of calls: each chain branches off an earlier one, and is from half as long as the
// longest to as long.
std::vector<Site> random_sites(int count, int longest) {
  std::mt19937 random(count + longest);
  std::vector<Site> sites;
  while (std::ssize(sites) < count) {
    const std::size_t length = longest - random() % (longest / 2);
    auto chain = sites.empty() ? std::vector<Link>() : sites[random() % sites.size()].chain;
    if (!chain.empty()) chain.resize(random() % std::min(chain.size(), length));
    while (chain.size() < length) chain.push_back({kMixedFrames[random() % kMixedFrames.size()]});
    chain.push_back({nullptr});
    sites.push_back({chain, 16 + random() % (16 << random() % 11)});
  }
  return sites;
}

// Left to itself, a busy machine may run all the threads on one processor, where they never
// contend.
void move_to_own_processor(int thread) {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  for (int cpu = 0, before = thread % CPU_COUNT(&set); cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set) && before-- != 0) CPU_CLR(cpu, &set);
  }
  sched_setaffinity(0, sizeof set, &set);
}

// Returns the CPU seconds taken.
template <class Work>
double on_threads(int threads, const Work& work) {
  const std::clock_t start = std::clock();
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (int thread = 1; thread <= threads; ++thread) {
      workers.emplace_back([&, thread] {
        if (threads > 1) move_to_own_processor(thread);
        work(thread);
      });
    }
  }
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* TF_Version() { return cpu_bfc::version; }

// Before "bfc" is used. Load this library globally, so that the shim finds TF_Version.
extern "C" void load_bfc(const char* library, const char* version) {
  cpu_bfc::version = strdup(version);
  cpu_bfc::library = dlopen(library, RTLD_LAZY | RTLD_GLOBAL);
  bfc.emplace(4096 * cpu_bfc::kMiB);
}

// These make `count` pairs in all, with "driver", "bfc" or "malloc", and return the CPU seconds
// that they took. Each thread keeps `live` allocations.

// Every stack has the same shape, and the oldest allocation is freed.
extern "C" double pairs(const char* allocator, int count, int threads, int stacks, int depth,
                        int live) {
  const auto descent = kDescents.at(depth - kOtherFrames);
  return on_threads(threads, [&](int seed) {
    Worker worker(allocator, live);
    std::minstd_rand random(seed);
    for (int i = 0; i < count / threads; ++i) {
      const auto path = static_cast<unsigned>(random() % stacks);
      worker.size = 16 + 8 * (path % 61);
      worker.victim = i % live;
      descent(worker, path);
    }
  });
}

// Stacks differ in shape and depth, sizes go up to 16 KiB, and a random allocation is freed.
extern "C" double mixed_pairs(const char* allocator, int count, int threads, int stacks, int depth,
                              int live) {
  const std::vector<Site> sites = random_sites(stacks, depth - kOtherFrames);
  return on_threads(threads, [&](int seed) {
    Worker worker(allocator, live);
    std::minstd_rand random(seed);
    for (int i = 0; i < count / threads; ++i) {
      const Site& site = sites[random() % stacks];
      worker.size = site.size;
      worker.victim = random() % live;
      site.chain[0].call(worker, &site.chain[1]);
    }
  });
}
