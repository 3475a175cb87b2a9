#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/cli/doctor/recording_checks.h"
#include "analyzer/cli/run/launch.h"

namespace oomtape {

// Its job says `version`, and `device` once it has made a tensor there.
struct RecordingChecks::Framework {
  const char* name;
  const char* job;
};

namespace {

using namespace std::chrono_literals;
using Result = Check::Result;

constexpr Duration kPatience = 60s;  // a Python on a network file system starts slowly

// The jobs run on Python 2 as well.
constexpr std::string_view kPrelude = R"(import os, sys
def say(name, value):
    sys.stdout.write("\ndoctor %s %s\n" % (name, value))
    sys.stdout.flush()
)";

// It imports no framework.
constexpr std::string_view kSurvey = R"(
try:
    from importlib.util import find_spec
except ImportError:
    from pkgutil import find_loader as find_spec
say("python", "%s is Python %s" % (sys.executable, sys.version.split()[0]))
for name in sys.argv[1:]:
    found = find_spec(name)
    if found and getattr(found, "origin", True) not in (None, "namespace"):
        say(name, "found")
)";

constexpr const char* kTensorFlowJob = R"(
import tensorflow as tf
say("version", tf.__version__)
if tf.executing_eagerly():
    kept = tf.fill([512, 1024], 1.0)
    on_gpu = "GPU" in kept.device
else:
    config = tf.ConfigProto()
    config.gpu_options.allow_growth = True
    session = tf.Session(config=config)
    one = tf.placeholder(tf.float32, [])
    session.run(tf.fill([512, 1024], one), {one: 1.0})
    on_gpu = any(device.device_type == "GPU" for device in session.list_devices())
say("device", "GPU" if on_gpu else "CPU")
)";

constexpr const char* kTorchJob = R"(
import torch
say("version", torch.__version__)
if torch.cuda.is_available():
    kept = torch.empty(512, 1024, device="cuda")
    say("device", "GPU")
)";

constexpr const char* kJaxJob = R"(
import jax, numpy
say("version", jax.__version__)
if os.environ["CUDA_VISIBLE_DEVICES"] and jax.default_backend() == "gpu":
    kept = jax.device_put(numpy.ones((512, 1024), "float32")).block_until_ready()
    say("device", "GPU")
)";

// As CUDA_VISIBLE_DEVICES would name the device that this process knows by that ordinal.
std::string visible_name(int ordinal) {
  std::istringstream names(variable("CUDA_VISIBLE_DEVICES"));
  std::string name;
  for (int i = 0; std::getline(names, name, ','); ++i) {
    if (i == ordinal) return name;
  }
  return std::to_string(ordinal);
}

// No framework takes more than it needs. Without a GPU, TensorFlow has the same pools on the CPU.
Variables frugal_variables(std::optional<int> device) {
  Variables variables{{"CUDA_VISIBLE_DEVICES", device ? visible_name(*device) : ""},
                      {"TF_FORCE_GPU_ALLOW_GROWTH", "true"},
                      {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}};
  if (!device) variables["TF_CPU_ALLOCATOR_USE_BFC"] = "true";
  return variables;
}

// What the tape has of the job's tensor.
Check probes_check(const std::string& name, const Experiment& experiment) {
  constexpr Bytes kTensor = 512 * 1024 * 4;
  const std::string start =
      fmt::format("{} on the {}", experiment.said.at("version"), experiment.said.at("device"));
  const Pool* holder = nullptr;
  const Chunk* tensor = nullptr;
  static const Process unrecorded;
  for (const Pool& pool : (experiment.recorded ? *experiment.recorded : unrecorded).pools) {
    if (!pool.peak || pool.identity.memory == Memory::kPinned) continue;
    if (holder != nullptr && is_framework(holder->identity)) break;
    const auto found = std::ranges::find(pool.peak->chunks, kTensor, &Chunk::requested);
    if (found == pool.peak->chunks.end()) continue;
    holder = &pool;
    tensor = &*found;
  }
  if (tensor == nullptr) {
    return {name, Result::kWarning, start + ": its tensors are not seen one by one.",
            "Only what it takes from the driver is recorded, so give `report` the job's log too."};
  }
  const Site& site = site_of(tensor->site);
  std::vector<std::string> parts{"sizes"};
  if (!site.op.empty()) parts.emplace_back("ops");
  if (site.shape) parts.emplace_back("shapes");
  if (site.stack.size() > 1) parts.emplace_back("native stacks");
  if (std::ranges::any_of(site.stack, &Frame::python)) parts.emplace_back("Python stacks");
  const bool is_own = is_framework(holder->identity);
  return {name, is_own ? Result::kOk : Result::kWarning,
          fmt::format("{}: {} is recorded, with {}.", start, holder->identity.name,
                      joined(parts, ", ")),
          is_own ? ""
                 : "That is the driver's pool: none of the framework's own was seen. This is as it "
                   "should be only if a setting has replaced its allocator."};
}

}  // namespace

void RecordingChecks::try_frameworks(const std::string& python) {
  static constexpr std::array kFrameworks{Framework{"tensorflow", kTensorFlowJob},
                                          Framework{"torch", kTorchJob}, Framework{"jax", kJaxJob}};
  status_.show("looking for frameworks");
  std::vector<std::string> command{
      python, laboratory_.write("survey.py", std::string(kPrelude).append(kSurvey))};
  for (const Framework& framework : kFrameworks) command.emplace_back(framework.name);
  Experiment survey;
  for (const std::string& candidate :
       python.empty() ? std::vector<std::string>{"python", "python3"} : std::vector{python}) {
    command.front() = candidate;
    survey = laboratory_.run(command, {}, kPatience);
    if (survey.said.size() > 1) break;
  }
  const char* remedy =
      "For the job's own interpreter, activate its environment or give --python PATH.";
  if (!survey.said.contains("python")) {
    checks_.push_back(
        {"python", python.empty() ? Result::kSkipped : Result::kFailed,
         fmt::format("{} {}.", command.front(),
                     survey.trouble.empty() ? "does not answer as Python" : survey.trouble),
         remedy});
    return;
  }
  const bool has_any = survey.said.size() > 1;
  checks_.push_back(
      {"python", has_any ? Result::kOk : Result::kSkipped,
       survey.said.at("python") + (has_any ? "." : ", and has no TensorFlow, PyTorch or JAX."),
       has_any ? "" : remedy});
  for (const Framework& framework : kFrameworks) {
    if (survey.said.contains(framework.name)) try_framework(command.front(), framework);
  }
}

void RecordingChecks::try_framework(const std::string& python, const Framework& framework) {
  const std::string name = framework.name;
  status_.show("trying " + name);
  const std::vector command{
      python, laboratory_.write("try_" + name + ".py", std::string(kPrelude) + framework.job)};
  Variables variables = frugal_variables(device_);
  const Experiment experiment = laboratory_.run(command, variables, kPatience);
  const auto& said = experiment.said;
  if (experiment.timed_out) {
    checks_.push_back({name, Result::kWarning, "its test " + experiment.trouble + ".",
                       "A first import from a slow file system can take that long. Try again."});
  } else if (!experiment.trouble.empty() || !said.contains("version")) {
    variables["LD_PRELOAD"] = other_preloads_;
    const bool is_ours = laboratory_.run(command, variables, kPatience).trouble.empty();
    checks_.push_back(
        {name, is_ours ? Result::kFailed : Result::kWarning, "its test " + experiment.trouble + ".",
         is_ours
             ? "It passes without the shim. Do not record it, and report this as oomtape's fault."
             : "It fails without the shim too, so mend its installation first."});
  } else if (!said.contains("device") || (device_ && said.at("device") != "GPU")) {
    checks_.push_back(
        {name, device_ ? Result::kWarning : Result::kSkipped,
         said.at("version") + (device_ ? " does not use the GPU, so there is little to record."
                                       : " is there. Its probes need a GPU to be tried."),
         device_ ? "Install its build for CUDA, with the libraries that it needs." : ""});
  } else {
    checks_.push_back(probes_check(name, experiment));
  }
  add_notes(name, experiment);
}

}  // namespace oomtape
