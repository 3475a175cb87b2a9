#include "analyzer/cli/doctor/machine_checks.h"

#include <fmt/core.h>
#include <mntent.h>
#include <re2/re2.h>
#include <sys/resource.h>

#include <fstream>
#include <memory>
#include <sstream>

#include "analyzer/analysis/wording.h"
#include "analyzer/cli/run/launch.h"

namespace oomtape {
namespace {

namespace fs = std::filesystem;
using Result = Check::Result;

// A host has about this many GPUs, and so processes with tapes.
constexpr Bytes kTapesOnAHost = 8;
// The shim leaves this much free, or this share of a smaller file system.
constexpr Bytes kLeftFree = kGiB;
constexpr Bytes kLeftShare = 20;
constexpr const char* kMove = "Set OOMTAPE_DIR, or give `run` -o, to ";

std::string contents_of(const char* path) {
  std::string text = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  text.erase(text.find_last_not_of('\n') + 1);
  return text;
}

std::string file_system_of(const fs::path& place) {
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "r"),
                                                     endmntent);
  std::error_code error;
  const std::string path = fs::canonical(place, error).string() + '/';
  std::string type = "an unknown file system";
  std::size_t longest = 0;
  while (const mntent* mount = mounts ? getmntent(mounts.get()) : nullptr) {
    const std::string folder = fs::path(mount->mnt_dir) / "";
    if (!path.starts_with(folder) || folder.size() < longest) continue;
    longest = folder.size();
    type = mount->mnt_type;
  }
  return type;
}

rlim_t limit_on(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

fs::path nearest_existing(fs::path directory) {
  std::error_code error;
  while (!fs::exists(directory, error) && directory.has_relative_path()) {
    directory = directory.parent_path();
  }
  return directory;
}

Check tapes_check(const fs::path& directory, const std::error_code& error,
                  std::optional<Bytes> ring_limit) {
  if (error) {
    return {"tapes", Result::kFailed,
            fmt::format("{} cannot be written: {}.", directory.string(), error.message()),
            std::string(kMove) + "a directory that can."};
  }
  const fs::path place = nearest_existing(directory);
  const std::string type = file_system_of(place);
  const fs::space_info space = fs::space(place);
  Check check{"tapes", Result::kOk,
              fmt::format("{} is on {}, with {} free.", directory.string(), type,
                          size_text(space.available))};
  if (ring_limit) check.finding += " Each process takes up to " + size_text(*ring_limit) + ".";
  const auto warn = [&](const std::string& risk, const std::string& remedy) {
    check.result = Result::kWarning;
    check.finding += " " + risk;
    check.remedy = remedy;
  };
  if (type == "tmpfs" || type == "ramfs") {
    warn("That counts as host memory, and is lost with the host.",
         std::string(kMove) + "a local disk.");
  } else if (type == "overlay") {
    warn("That is lost with its container.", std::string(kMove) + "a volume that outlives it.");
  }
  const Bytes left = std::min(kLeftFree, Bytes{space.capacity} / kLeftShare);
  if (space.capacity != 0 && space.available < left + kTapesOnAHost * ring_limit.value_or(0)) {
    warn("Tapes stop growing before it runs short, and then keep fewer events.",
         std::string(kMove) + "a file system with more room.");
  }
  if (const rlim_t most = limit_on(RLIMIT_FSIZE); most < ring_limit.value_or(kMiB)) {
    warn("No file may exceed " + size_text(most) + ".", "Lift that with: ulimit -f unlimited");
  }
  return check;
}

Check cores_check() {
  const std::string pattern = contents_of("/proc/sys/kernel/core_pattern");
  const bool piped = pattern.starts_with('|');
  const rlim_t most = limit_on(RLIMIT_CORE);
  if (most == 0 || pattern.empty()) {
    return {"cores", Result::kOk,
            "core dumps are off. A tape has the crash's signal and stack without one."};
  }
  const std::string where =
      piped ? "core dumps go to the program " + pattern.substr(1, pattern.find(' ') - 1)
            : "core dumps go to " + pattern +
                  (pattern.starts_with('/') ? "" : " in the job's folder");
  // The tape's twin is a private mapping with a dirty page, which counts as anonymous.
  constexpr unsigned long kAnonymousPrivate = 1;
  const std::string filter = contents_of("/proc/self/coredump_filter");
  if (!filter.empty() && (std::stoul(filter, nullptr, 16) & kAnonymousPrivate) == 0) {
    return {"cores", Result::kWarning, where + ", but coredump_filter leaves the tape out of them.",
            "Before the job, in its shell: echo 0x33 > /proc/self/coredump_filter"};
  }
  if (!piped && most != RLIM_INFINITY) {
    return {"cores", Result::kWarning,
            where + ", but are cut at " + size_text(most) + ", perhaps before the tape.",
            "Lift that with: ulimit -c unlimited"};
  }
  return {"cores", Result::kOk, where + ", and hold the tape, so `report` reads them too."};
}

Check preloads_check(const std::string& preloads, const fs::path& shim) {
  static const RE2 comment("#.*", RE2::Latin1);
  static const RE2 library(R"(([^\s:]+))", RE2::Latin1);
  std::string system = contents_of("/etc/ld.so.preload");
  RE2::GlobalReplace(&system, comment, "");
  const std::string all = joined({preloads, system, variable("LD_AUDIT")}, " ");
  std::vector<std::string> others;
  re2::StringPiece rest(all);
  for (std::string path; RE2::FindAndConsume(&rest, library, &path);) {
    std::error_code error;
    if (fs::equivalent(path, shim, error)) continue;
    if (path.starts_with('/') && path.find('$') == std::string::npos && !fs::exists(path, error)) {
      return {"preloads", Result::kWarning, path + " is to be preloaded, and does not exist.",
              "Take it out of LD_PRELOAD or /etc/ld.so.preload."};
    }
    const std::string name = fs::path(path).filename();
    if (name == "liboomtape.so") {
      return {"preloads", Result::kWarning, path + " is another copy of the shim.",
              "Preload only one, or leave that to `oomtape run`."};
    }
    others.push_back(name);
  }
  if (others.empty()) return {"preloads", Result::kOk, "there are no others."};
  return {"preloads", Result::kOk,
          "the tests ran with " + joined(others, ", ") + ". In LD_PRELOAD, put the shim first."};
}

}  // namespace oomtape
