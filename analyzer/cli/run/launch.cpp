#include "analyzer/cli/run/launch.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <random>

#include "analyzer/cli/log.h"
#include "analyzer/input/run_record.h"
#include "libshim/run_id.h"

namespace oomtape {
namespace {

namespace fs = std::filesystem;

constexpr const char* kShim = "liboomtape.so";

// The loader splits LD_PRELOAD at the first two and expands the third, and has no escape.
bool fits_in_preload(const fs::path& path) {
  return path.native().find_first_of(" :$") == std::string::npos;
}

// The link stays, since processes that outlive `run` still load it.
fs::path link_to(const fs::path& shim) {
  const fs::path temporary = variable("TMPDIR");
  const fs::path folder =
      (temporary.is_absolute() && fits_in_preload(temporary) ? temporary : "/tmp") /
      fmt::format("oomtape-{}-{:x}", geteuid(), hash_value(shim));
  fs::path link = folder / shim.filename();
  mkdir(folder.c_str(), 0700);
  struct stat status {};
  std::error_code error;
  if (lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
      status.st_uid == geteuid()) {
    fs::create_symlink(shim, link, error);
    if (fs::read_symlink(link, error) == shim) return link;
  }
  throw std::runtime_error(fmt::format(
      "LD_PRELOAD cannot hold the path {}, and no link to it can be made in {}. Move oomtape to a "
      "path without spaces, colons or dollar signs",
      shim.string(), folder.string()));
}

void preload(const fs::path& shim) {
  // AddressSanitizer refuses to start unless its runtime is the first library.
  setenv("ASAN_OPTIONS", ("verify_asan_link_order=0:" + variable("ASAN_OPTIONS")).c_str(), 1);
  const std::string others = variable("LD_PRELOAD");
  if (others == shim || others.starts_with(shim.string() + ':')) return;
  setenv("LD_PRELOAD", (shim.string() + (others.empty() ? "" : ":") + others).c_str(), 1);
}

// The ranks of `srun oomtape run ...` are one launch, so they take the id that the shim would.
std::string id_among_ranks() {
  static constexpr std::array kSizes{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "HOROVOD_SIZE",
                                     "SLURM_STEP_NUM_TASKS"};
  const bool is_rank = !variable("TORCHELASTIC_RUN_ID").empty() ||
                       std::ranges::any_of(kSizes, [](auto name) { return number_in(name) > 1; });
  if (!is_rank) return "";
  // The shim adds torchrun's count of restarts itself.
  const std::string_view id = shim::run_id(host_name().c_str());
  return std::string(number_in("TORCHELASTIC_RESTART_COUNT") > 0 ? launch_id(id) : id);
}

// 0314-092653-5f3a9c: the date, the time, and enough chance for a sweep that starts all at once.
std::string fresh_id() {
  const std::time_t now = std::time(nullptr);
  std::array<char, 16> time{};
  std::strftime(time.data(), time.size(), "%m%d-%H%M%S", std::localtime(&now));
  return fmt::format("{}-{:06x}", time.data(), std::random_device()() & 0xffffff);
}

}  // namespace

std::string Launch::report_command(const std::string& run_id) const {
  return fmt::format("oomtape report {} --run {}", shell_word(directory),
                     shell_word(run_id.empty() ? id : run_id));
}

fs::path find_shim() {
  const fs::path bin = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path installed = (bin / OOMTAPE_LIBDIR_FROM_BINDIR / kShim).lexically_normal();
  const fs::path built = bin.parent_path() / "lib" / kShim;
  const fs::path from_wheel = bin.parent_path() / "libexec" / kShim;
  for (const fs::path& shim : {from_wheel, installed, built}) {
    if (access(shim.c_str(), R_OK) == 0) return fits_in_preload(shim) ? shim : link_to(shim);
  }
  throw std::runtime_error(installed.string() + " is missing. Keep oomtape's bin and lib together");
}

Launch prepare_launch(const std::string& directory, std::vector<std::string> command) {
  Launch launch{.command = std::move(command)};
  try {
    launch.directory = fs::absolute(tape_directory(directory));
    launch.shim = find_shim();
  } catch (const std::exception& error) {
    log_warning(fmt::format("not recording: {}.", error.what()));
    return launch;
  }
  launch.id = variable("OOMTAPE_RUN");
  if (launch.id.empty()) launch.id = id_among_ranks();
  launch.shared = !launch.id.empty();
  if (!launch.shared) {
    launch.id = fresh_id();
    for (std::string& name : names_in(launch.directory)) launch.earlier.insert(std::move(name));
  }
  preload(launch.shim);
  setenv("OOMTAPE_DIR", launch.directory.c_str(), 1);
  setenv("OOMTAPE_RUN", launch.id.c_str(), 1);
  launch.preloaded = true;
  return launch;
}

std::string tape_directory(const std::string& given) {
  const std::string named = given.empty() ? variable("OOMTAPE_DIR") : given;
  return named.empty() ? "oomtape-out" : named;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

long number_in(const char* name) { return std::strtol(variable(name).c_str(), nullptr, 10); }

std::string shell_word(const std::string& text) {
  const auto plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("/._-+@").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace oomtape
