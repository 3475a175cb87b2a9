// frames_job SEED main|thread|fiber: is refused at the end of random chains through every kind of
// frame. For each it prints the size, and the return addresses that libgcc's unwinder finds.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "examples/simgpu/cuda_api.h"
#include "tests/stacks/random_frames.h"

namespace {

using namespace oomtape::testing;

bool refuse = false;
std::array<char, 1 << 20> fiber_stack;

[[gnu::always_inline]] inline void inlined_request(size_t size) {
  CUdeviceptr address = 0;
  if (cuMemAlloc_v2(&address, size) == CUDA_SUCCESS) cuMemFree_v2(address);  // the request
}

[[gnu::noinline]] void request() {
  const size_t size = refuse ? (size_t{1} << 40) + random_numbers() : 256;
  inlined_request(size);  // the inlined call
  if (!refuse) return;
  std::array<void*, 256> addresses{};
  std::printf("%zu", size);
  for (int i = 1, count = backtrace(addresses.data(), addresses.size()); i < count; ++i) {
    Dl_info info{};
    link_map* module = nullptr;
    dladdr1(addresses[i], &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
    const size_t bias = module != nullptr ? module->l_addr : 0;  // qemu's return from a signal
    std::printf(" %zu", reinterpret_cast<size_t>(addresses[i]) - bias);
  }
  std::printf("\n");
}

// By the time of each refusal, the shim has learnt the rule of nearly every frame.
void run_chains() {
  innermost = request;
  for (int chain = 1; chain <= 1'200; ++chain) {
    refuse = chain % 100 == 0;
    odd_frames = chain % 400 < 100;
    descend(static_cast<int>(random_numbers() % 20));
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view where = argv[2];
  const auto run = [&] {
    random_numbers.seed(std::stoi(argv[1]));
    CUcontext context = nullptr;
    cuInit(0);
    cuCtxCreate_v2(&context, 0, 0);
    where == "fiber" ? run_on_fiber(fiber_stack, run_chains) : run_chains();
  };
  where == "thread" ? std::thread(run).join() : run();
}
