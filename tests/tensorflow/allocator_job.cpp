// Drives TensorFlow's real CPU BFC allocator, without Python and without TensorFlow's headers.
//
//   allocator_job LIBRARY VERSION failures SEEDS   a process for each seed, which logs to SEED.log
//   allocator_job LIBRARY VERSION cope             two refusals that do no harm
//   allocator_job LIBRARY VERSION tensors N SHAPES   N tensors of so many shapes, then one too
//   large;
//                                                  prints the nanoseconds of CPU that each took
//
// LIBRARY is libtensorflow_framework. VERSION is what this program's TF_Version gives, since that
// function is in a far larger library.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/tensorflow/cpu_bfc.h"

using namespace oomtape::cpu_bfc;

namespace {

constexpr int kThreads = 8;
constexpr int kFailuresOfAProcess = 8;  // as many as a tape keeps of those that do no harm

// The threads share their chunks, so most are freed by another thread than took them.
void fail_at_random(unsigned seed) {
  const std::size_t limit = (4 + seed % 29) * kMiB;
  Allocator allocator(limit);
  std::array<std::atomic<void*>, 192> chunks{};
  std::atomic<int> failures = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (unsigned i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      std::mt19937 random(seed * kThreads + i);
      while (failures < kFailuresOfAProcess) {
        const std::size_t largest = random() % 64 == 0 ? limit / 2 : limit >> (5 + random() % 10);
        void* chunk = allocator.allocate(1 + random() % largest, /*retry=*/false);
        failures += chunk == nullptr ? 1 : 0;
        if (void* old = chunks[random() % chunks.size()].exchange(chunk)) allocator.free(old);
        if (random() % 4 == 0) std::this_thread::yield();
      }
    });
  }
}

int fail_in_children(unsigned seeds) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    if (fork() == 0) {
      const std::string name = std::to_string(seed);
      if (std::freopen((name + ".log").c_str(), "w", stderr) == nullptr) _exit(1);
      setenv("OOMTAPE_DIR", name.c_str(), 1);
      fail_at_random(seed);
      std::fflush(stderr);
      _exit(0);
    }
    if (int status = 0; wait(&status) < 0 || status != 0) return 1;
  }
  return 0;
}

bool main_thread_sleeps() {
  std::string word;
  std::ifstream("/proc/self/stat") >> word >> word >> word;
  return word == "S";
}

// A scratch probe that is refused, then a request that waits until another thread makes room.
int cope() {
  Allocator allocator(8 * kMiB);
  void* held = allocator.allocate(7 * kMiB, /*retry=*/true);
  if (allocator.allocate(5 * kMiB, /*retry=*/false) != nullptr) return 1;
  std::atomic<bool> asking = false;
  const std::jthread other([&] {
    for (int asleep = 0; asleep < 100; usleep(1000)) {
      asleep = asking && main_thread_sleeps() ? asleep + 1 : 0;
    }
    allocator.free(held);
  });
  asking = true;
  return allocator.allocate(6 * kMiB, /*retry=*/true) != nullptr ? 0 : 1;
}

Object shape_of(std::initializer_list<std::int64_t> extents) {
  const std::string base = "_ZN10tensorflow15TensorShapeBaseINS_11TensorShapeEE";
  Object shape{};
  function<void(void*)>(base + "C1Ev")(&shape);
  auto* add = function<void(void*, std::int64_t)>(
      base + (has(base + "6AddDimEl") ? "6AddDimEl" : "6AddDimEx"));
  for (const std::int64_t extent : extents) add(&shape, extent);
  return shape;
}

int make_tensors(int count, int shape_count) {
  constexpr int kFloat = 1;
  const Allocator allocator(64 * kMiB);
  const std::string tsl =
      "_ZN10tensorflow6TensorC1EPN3tsl9AllocatorENS_8DataTypeERKNS_11TensorShapeERKNS1_"
      "20AllocationAttributesE";
  auto* construct = function<void(void*, void*, int, const void*, const void*)>(
      has(tsl) ? tsl
               : "_ZN10tensorflow6TensorC1EPNS_9AllocatorENS_8DataTypeERKNS_11TensorShapeERKNS_"
                 "20AllocationAttributesE");
  auto* destroy = function<void(void*)>("_ZN10tensorflow6TensorD1Ev");
  const auto make = [&](const Object& shape) {
    Object tensor;
    construct(&tensor, allocator.object(), kFloat, &shape,
              allocator.attributes(/*retry=*/false).data());
    destroy(&tensor);
  };
  Object annotation{};
  const std::string annotate =
      "_ZN3tsl8profiler27ScopedMemoryDebugAnnotationC2ESt17basic_string_viewIcSt11char_traitsIcEEl";
  if (has(annotate)) {
    function<void(void*, std::string_view, std::int64_t)>(annotate)(&annotation,
                                                                    "model/block3/conv2/Conv2D", 7);
  }

  std::vector<Object> shapes(shape_count);
  for (int i = 0; i < shape_count; ++i) shapes[i] = shape_of({2, 1 + i / 512, 1 + i % 512, 3});
  make(shapes[0]);
  const std::clock_t start = std::clock();
  for (int i = 1; i < count; ++i) make(shapes[i % shape_count]);
  std::printf("%.0f\n", 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / count);
  make(shape_of({1000, 1000, 1000}));
  return 0;
}

}  // namespace

extern "C" const char* TF_Version() { return version; }  // NOLINT(readability-identifier-naming)

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words, words + count);
  version = arguments.at(2).c_str();
  library = dlopen(arguments.at(1).c_str(), RTLD_LAZY | RTLD_GLOBAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  if (arguments.at(3) == "cope") return cope();
  const int number = std::stoi(arguments.at(4));
  return arguments[3] == "tensors" ? make_tensors(number, std::stoi(arguments.at(5)))
                                   : fail_in_children(number);
} catch (const std::exception& error) {
  std::fprintf(stderr, "allocator_job: %s\n", error.what());
  return 2;
}
