#include "analyzer/cli/doctor_command.h"

#include <sys/resource.h>

#include "analyzer/cli/doctor/gpu_job.h"
#include "analyzer/cli/doctor/machine_checks.h"
#include "analyzer/cli/doctor/recording_checks.h"
#include "analyzer/cli/run/launch.h"

namespace oomtape {
namespace {

Checks examine(const DoctorOptions& options, const Launch& launch, const std::string& preloads) {
  const Check cores = cores_check();
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);  // for a test that crashes
  Laboratory laboratory(nearest_existing(launch.directory));
  StatusLine status("starting");
  Checks checks;
  RecordingChecks recording(laboratory, status, checks, preloads);
  if (launch.preloaded) {
    checks.push_back({"shim", Check::Result::kOk, "LD_PRELOAD=" + launch.shim.string()});
    recording.try_driver(options.gpu);
    recording.try_frameworks(options.python);
  } else {
    checks.push_back({"shim", Check::Result::kFailed,
                      "it cannot be preloaded, for the reason above.",
                      "Install oomtape again, with its bin and lib side by side."});
  }
  checks.push_back(tapes_check(launch.directory, laboratory.place_error(), recording.ring_limit()));
  checks.push_back(cores);
  checks.push_back(preloads_check(preloads, launch.shim));
  return checks;
}

}  // namespace

bool doctor_command(const DoctorOptions& options, std::ostream& out) {
  if (options.be_the_job) {
    run_gpu_job(options.gpu);
    return true;
  }
  const std::string preloads = variable("LD_PRELOAD");
  const Launch launch = prepare_launch(options.directory, {});
  try {
    const Checks checks = examine(options, launch, preloads);
    options.json ? write_json_checks(out, checks, launch.shim) : write_text_checks(out, checks);
    return !has_failed(checks);
  } catch (const Interruption& interruption) {
    std::raise(interruption.signal);
    return false;
  }
}

}  // namespace oomtape
