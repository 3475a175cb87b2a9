#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/report.h"
#include "tests/analyzer/analysis/jobs.h"
#include "tests/support/catch.h"

namespace oomtape {
namespace {

using namespace jobs;

std::string advice_for(const Failure& failure, const Framework& framework) {
  Run run = recorded({failure});
  run.processes[0].framework = framework;
  std::string text;
  for (const Advice& advice : make_report({&run, 1}).advice) {
    text += advice.change + " " + advice.evidence + "\n";
  }
  return text;
}

Failure with_shape(Failure failure, std::vector<std::int64_t> shape, Stack stack = {}) {
  failure.site = std::make_shared<Site>(Site{std::move(stack), "conv", std::move(shape), "float"});
  return failure;
}

TEST_CASE("A holder is named by its first meaningful frame") {
  const Stack native{
      {.function = "hook", .module = "/opt/liboomtape.so"},
      {.module = "/usr/lib/libcudart.so.12"},
      {.module = "/job", .offset = 0x40},
      {.function = "cudaMalloc", .module = "/job"},
      {.function = "checked_malloc(unsigned long)", .module = "/job"},
      {.function = "void std::vector<float, A<float> >::resize(int)", .module = "/job"},
      {.function = "void Model::load<float>(int) const", .file = "m.cc", .module = "/job"},
      {.function = "main", .module = "/job"}};
  CHECK(site_name({native}) == "Model::load");

  Frames mixed(native.begin(), native.end());
  mixed.push_back(python("ones", "/venv/lib/python3.11/site-packages/tf/ops.py", 3));
  mixed.push_back(python("evaluate", "train.py", 95));
  CHECK(site_name({mixed}) == "evaluate (train.py:95)");
  CHECK(site_name({mixed, "conv1"}) == "conv1");
}

TEST_CASE("A short stack keeps the user's frames before a library's") {
  Frames calls(20, python("call", "/venv/site-packages/keras/layer.py", 1));
  calls.push_back(python("main", "train.py", 9));
  const Stack stack = calls;
  const auto frames = telling_frames(stack, 3);
  CHECK(frames == std::vector<const Frame*>{&stack[0], &stack[20]});
}

TEST_CASE("Holders add up to what is in use, with a framework's regions as one of the driver's") {
  PoolState pool = bfc_pool({{10, -5, 20}, {30, 4}});
  pool.chunks[0].site = op("a");
  pool.chunks[2].site = op("a");
  const Holders holders = holders_of(pool, {});
  REQUIRE(holders.size() == 3);
  CHECK(holders[0].name == "a");
  CHECK(holders[0].count == 2);
  CHECK(holders[0].bytes + holders[1].bytes + holders[2].bytes == pool.in_use());

  const std::vector<const PoolState*> others{&pool};
  const Holders of_driver = holders_of(driver_pool({{1, op("b")}}, pool), others);
  REQUIRE(of_driver.size() == 2);
  CHECK(of_driver[0].name == "GPU_0_bfc");
  CHECK(of_driver[0].bytes == pool.reserved());
}

TEST_CASE("The advised batch is the largest that fits a hole, and is named as prediction's") {
  const Stack stack{python("predict", "keras/training.py", 1),
                    python("fit", "keras/training.py", 2)};
  const Failure failure =
      with_shape(refusal(640, bfc_pool({{500, -330, 70, -100}}), 1000), {32, 5}, stack);
  const std::string advice = advice_for(failure, {"tensorflow", "2.15.0"});
  CHECK(mentions(advice, "to 16 or less"));
  CHECK(mentions(advice, "not of training"));
  CHECK_FALSE(mentions(advice, "growth"));
  CHECK_FALSE(mentions(advice, "cuda_malloc_async"));
}

TEST_CASE("Growth is turned off only for a pool that grew, in the words of its version") {
  const Failure regions = refusal(300, bfc_pool({{400, -200}, {200, -200}}), 1000);
  CHECK(mentions(advice_for(regions, {"tensorflow", "1.15.5"}), "allow_growth = False"));
  CHECK(mentions(advice_for(regions, {"tensorflow", "2.4.0"}), "set_memory_growth(gpu, False)"));
  CHECK(mentions(advice_for(regions, {"jax", ""}), "PREALLOCATE=true"));

  const Failure whole = refusal(300, bfc_pool({{400, -200, 200, -200}}), 1000);
  CHECK(mentions(advice_for(whole, {"tensorflow", "2.15.0"}), "cuda_malloc_async"));
  CHECK_FALSE(mentions(advice_for(whole, {"tensorflow", "1.15.5"}), "cuda_malloc_async"));
  CHECK(mentions(advice_for(whole, {"tensorflow", "1.15.5"}), "to at most 200 MiB"));
}

TEST_CASE("PyTorch is given the setting that its version has") {
  Failure failure = refusal(300, bfc_pool({{400, -200, 200, -200}}));
  failure.pool = {.name = "torch:0", .allocator = Allocator::kTorch};
  failure.device = device(1200, 50);
  CHECK(mentions(advice_for(failure, {"torch", "2.2.0"}), "expandable_segments:True"));
  CHECK(mentions(advice_for(failure, {"torch", "1.13.1"}), "max_split_size_mb:300"));
}

TEST_CASE("A limit is raised only if the device has the room") {
  Failure failure = refusal(500, bfc_pool({{1000}}), 1000);
  failure.device = device(16000, 14500);
  CHECK(mentions(advice_for(failure, {"tensorflow", "2.15.0"}), "memory_limit=1500"));
  failure.device = device(1800, 500);
  CHECK_FALSE(mentions(advice_for(failure, {"tensorflow", "2.15.0"}), "Raise"));
}

TEST_CASE("Padding is named when the request would fit without it") {
  PoolState pool = bfc_pool({{250, 250}});
  for (Chunk& chunk : pool.chunks) chunk.requested = 130 * kMiB;
  CHECK(mentions(advice_for(refusal(130, pool, 500), {"tensorflow", "2.15.0"}),
                 "240 MiB of padding"));
}

TEST_CASE("A last small request is not the thing to cut") {
  const Failure failure = with_shape(refusal(2, bfc_pool({{999, -1}}), 1000), {1024, 512});
  CHECK_FALSE(mentions(advice_for(failure, {"tensorflow", "2.15.0"}), "leading dimension"));
}

TEST_CASE("The pinned pool is capped with the variable of its version") {
  const Failure failure{
      .pool = {.memory = Memory::kPinned}, .requested = mib(8192), .for_region_of = ""};
  const auto advice = [&](const char* version) {
    Run run = logged({failure});
    run.processes[0].framework = Framework{"tensorflow", version};
    return make_report({&run, 1}).advice.at(0).change;
  };
  CHECK(mentions(advice("1.13.1"), "TF_CUDA_HOST_MEM_LIMIT_IN_MB=4096"));
  CHECK(mentions(advice("1.15.0"), "TF_GPU_HOST_MEM_LIMIT_IN_MB=4096"));
}

}  // namespace
}  // namespace oomtape
