#include "analyzer/analysis/settings.h"

#include "tests/support/catch.h"

namespace oomtape {
namespace {

const PoolIdentity kTorch{"torch:0", Allocator::kTorch};
const PoolIdentity kBfc{"GPU_0_bfc", Allocator::kBfc};

TEST_CASE("Advice for PyTorch's allocator keeps the options that the job has set") {
  const Process process{
      .environment = {{"PYTORCH_ALLOC_CONF",
                       "max_split_size_mb:64, roundup_power2_divisions:[256:1,>:2]"}},
      .framework = Framework{"torch", "2.16.0"}};
  CHECK(Settings(process, kTorch).max_split(128 * kMiB) ==
        "PYTORCH_CUDA_ALLOC_CONF=roundup_power2_divisions:[256:1,>:2],max_split_size_mb:128");
}

TEST_CASE("Of PyTorch's two variables, only the one that it reads counts") {
  Process process{.environment = {{"PYTORCH_ALLOC_CONF", "expandable_segments:True"}},
                  .framework = Framework{"torch", "2.16.0"}};
  const auto remedy = [&] { return Settings(process, kTorch).against_fragmentation(kGiB); };
  CHECK_FALSE(remedy());
  process.framework->version = "2.9.1";
  CHECK(remedy() == "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
  process.framework->version = "2.16.0";
  process.environment["PYTORCH_CUDA_ALLOC_CONF"] = "max_split_size_mb:64";
  CHECK(remedy() == "PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:64,expandable_segments:True");
}

TEST_CASE("A setting is offered only in a form that the job's version survives") {
  const Process jax{.environment = {{"XLA_CLIENT_MEM_FRACTION", "0.5"}},
                    .framework = Framework{"jax", "0.4.30"}};
  CHECK(Settings(jax, kBfc).limit(6 * kGiB, 8 * kGiB) == "XLA_CLIENT_MEM_FRACTION=0.75");
  CHECK_FALSE(Settings({.framework = Framework{"tensorflow", "2.6.0"}}, kBfc).async());
  CHECK(Settings({.framework = Framework{"tensorflow", "2.0.4"}}, kBfc).limit(kGiB, 8 * kGiB) ==
        "tf.config.experimental.VirtualDeviceConfiguration(memory_limit=1024)");
}

}  // namespace
}  // namespace oomtape
