#include <fmt/core.h>

#include <algorithm>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/cli/doctor/gpu_job.h"
#include "analyzer/cli/doctor/recording_checks.h"
#include "analyzer/cli/run/launch.h"

namespace oomtape {
namespace {

using namespace std::chrono_literals;
using Result = Check::Result;

// A driver that is not in persistence mode takes seconds for each GPU.
constexpr Duration kPatience = 30s;

Check driver_check(const Experiment& experiment) {
  const auto& said = experiment.said;
  if (said.contains("devices")) {
    return {"driver", Result::kOk,
            fmt::format("CUDA {}, with {}.", said.at("version"), said.at("devices"))};
  }
  if (said.contains("missing")) {
    return {"driver", Result::kFailed, "there is none: " + said.at("missing") + ".",
            "Run this where the job runs: on a GPU node, or in a container with GPUs (docker "
            "--gpus all, apptainer --nv). Logs and tapes can be read anywhere."};
  }
  const bool hidden = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
  return {"driver", Result::kFailed,
          said.contains("broken") ? "it is there, but " + said.at("broken") + "."
                                  : "the test of it " + experiment.trouble + ".",
          hidden ? fmt::format("CUDA_VISIBLE_DEVICES is \"{}\". Compare that with: nvidia-smi -L",
                               variable("CUDA_VISIBLE_DEVICES"))
                 : "See whether nvidia-smi works, and whether this user may open /dev/nvidia*."};
}

const Chunk* test_chunk(const Experiment& experiment) {
  if (!experiment.recorded) return nullptr;
  for (const Pool& pool : experiment.recorded->pools) {
    if (!pool.peak || !pool.end || !pool.end->chunks.empty()) continue;
    const auto found = std::ranges::find(pool.peak->chunks, kTestAllocation, &Chunk::requested);
    if (found != pool.peak->chunks.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

void RecordingChecks::try_driver(std::optional<int> device) {
  status_.show("trying the driver");
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"), "doctor",
                                   "--be-the-job"};
  if (device) command.push_back(fmt::format("--gpu={}", *device));
  const Experiment experiment = laboratory_.run(command, {}, kPatience);
  checks_.push_back(driver_check(experiment));

  const auto& said = experiment.said;
  if (!said.contains("devices")) {
    checks_.push_back({"hooks", Result::kSkipped, "they need a driver."});
  } else if (said.contains("busy")) {
    checks_.push_back({"hooks", Result::kSkipped,
                       said.at("busy") + ", and a test takes a context of several hundred MiB.",
                       "To try one all the same: oomtape doctor --gpu 0"});
  } else if (said.contains("refused")) {
    checks_.push_back(
        {"hooks", Result::kSkipped, "the driver gave nothing to see: " + said.at("refused") + ".",
         "See with nvidia-smi whether the GPU is full, or in exclusive mode and taken."});
  } else if (!experiment.trouble.empty()) {
    checks_.push_back(
        {"hooks", Result::kFailed, "the test allocation " + experiment.trouble + ".",
         "Try again without other preloads. If it stays, report it as oomtape's fault."});
  } else {
    device_ = std::stoi(said.at("allocated"));
    check_allocation(experiment);
  }
  add_notes("recorder", experiment);
}

void RecordingChecks::check_allocation(const Experiment& experiment) {
  const std::string what = fmt::format("{} on GPU {}", size_text(kTestAllocation), *device_);
  const Chunk* chunk = test_chunk(experiment);
  if (chunk == nullptr) {
    checks_.push_back({"hooks", Result::kFailed, "an allocation of " + what + " is not on a tape.",
                       "See the other findings. Another preload that answers dlsym itself, or a "
                       "shim that cannot be loaded, would do this."});
    return;
  }
  checks_.push_back(
      {"hooks", Result::kOk, "an allocation of " + what + ", and its free, are on the tape."});
  const std::size_t frames = site_of(chunk->site).stack.size();
  checks_.push_back({"stacks", frames > 1 ? Result::kOk : Result::kWarning,
                     "its native stack has " + count_text(frames, "frame") + "."});
}

void RecordingChecks::add_notes(const std::string& name, const Experiment& experiment) {
  std::vector<std::string> notes = experiment.complaints;
  if (const auto& process = experiment.recorded) {
    ring_limit_ = experiment.ring_limit;
    // That is how XLA's pools always are.
    std::ranges::copy_if(process->notes, std::back_inserter(notes), [](const std::string& note) {
      return !note.ends_with("recorded out of order.");
    });
  }
  for (const std::string& note : notes) {
    if (std::ranges::count(checks_, note, &Check::finding) != 0) continue;
    checks_.push_back(
        {name, note.starts_with("not recording") ? Result::kFailed : Result::kWarning, note});
  }
}

}  // namespace oomtape
