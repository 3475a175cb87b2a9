#include "analyzer/cli/doctor/laboratory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <re2/re2.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "analyzer/analysis/wording.h"
#include "analyzer/input/input_error.h"
#include "analyzer/input/mapped_file.h"
#include "analyzer/input/run_record.h"
#include "analyzer/input/tape/tape_image.h"
#include "analyzer/input/tape/tape_reader.h"
#include "analyzer/output/terminal.h"

namespace oomtape {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t kLastWords = 200;
constexpr Bytes kLeastRoom = 2 * kMiB;  // for the shim to begin a tape

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Returns the child, or the negative of an error's number. It leads a process group.
pid_t spawn(std::vector<std::string> command, Variables variables, const fs::path& log,
            const sigset_t& mask) {
  for (char** assignment = environ; *assignment != nullptr; ++assignment) {
    if (const char* sign = std::strchr(*assignment, '=')) {
      variables.try_emplace(std::string(*assignment, sign - *assignment), sign + 1);
    }
  }
  std::vector<std::string> environment;
  for (const auto& [name, value] : variables)
    environment.push_back(fmt::format("{}={}", name, value));

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setsigmask(&attributes, &mask);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.front().c_str(), &files, &attributes,
                                 pointers_to(command).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error == 0 ? child : -error;
}

void read_log(const fs::path& log, Experiment& experiment) {
  static const RE2 saying(R"(doctor (\S+) (.*))", RE2::Latin1);
  static const RE2 complaint("oomtape: (.*)", RE2::Latin1);
  static const RE2 unloadable(R"(ERROR: ld\.so: (.*/liboomtape\.so.*))", RE2::Latin1);
  std::ifstream lines(log);
  std::string last_words;
  for (std::string line, name, text; std::getline(lines, line);) {
    if (RE2::FullMatch(line, saying, &name, &text)) {
      experiment.said[name] = text;
    } else if (RE2::FullMatch(line, complaint, &text)) {
      experiment.complaints.push_back(text);
    } else if (RE2::FullMatch(line, unloadable, &text)) {
      experiment.complaints.push_back("not recording: " + text);
    } else if (!line.empty()) {
      last_words = line;
    }
  }
  if (experiment.trouble.empty() || experiment.timed_out || last_words.empty()) return;
  experiment.trouble += " (" + shortened(last_words, kLastWords) + ")";
}

// A framework may start helpers that have tapes too.
void read_tapes(const fs::path& directory, Experiment& experiment) {
  Symbolizer symbolizer;
  for (const std::string& name : names_in(directory)) {
    if (!name.ends_with(".tape")) continue;
    const std::string path = directory / name;
    Process process = read_tape_file(path, {.symbolizer = &symbolizer, .traces = false}).process;
    if (experiment.recorded && experiment.recorded->pools.size() >= process.pools.size()) continue;
    experiment.recorded = std::move(process);
    experiment.ring_limit = TapeImage::read_header(MappedFile(path).bytes(), path).ring_limit();
  }
}

}  // namespace

Laboratory::Laboratory(const fs::path& place) {
  sigemptyset(&signals_);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals_, signal);
  std::signal(SIGCHLD, SIG_DFL);
  pthread_sigmask(SIG_BLOCK, &signals_, &blocked_before_);
  const auto make_in = [&](const fs::path& parent) {
    std::string name = parent / ".oomtape-doctor-XXXXXX";
    if (mkdtemp(name.data()) != nullptr) folder_ = name;
    return !folder_.empty();
  };
  std::error_code error;
  const fs::space_info space = fs::space(place, error);
  const bool full = !error && space.capacity != 0 && space.available < kLeastRoom;
  if (!full && make_in(place)) return;
  place_error_ = {full ? ENOSPC : errno, std::generic_category()};
  const fs::path temporary = fs::temp_directory_path();
  if (!make_in(temporary)) throw InputError(temporary, std::strerror(errno));
}

Laboratory::~Laboratory() {
  std::error_code error;
  fs::remove_all(folder_, error);
  pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
}

std::string Laboratory::write(const std::string& name, std::string_view text) const {
  if (!(std::ofstream(folder_ / name) << text).flush())
    throw InputError(folder_, std::strerror(errno));
  return folder_ / name;
}

Experiment Laboratory::run(std::vector<std::string> command, Variables variables,
                           Duration patience) {
  const fs::path tapes = folder_ / std::to_string(++runs_);
  const fs::path log = tapes.string() + ".log";
  variables["OOMTAPE_DIR"] = tapes;
  Experiment experiment;
  const pid_t child = spawn(std::move(command), std::move(variables), log, blocked_before_);
  if (child < 0) return {.trouble = fmt::format("could not be started: {}", std::strerror(-child))};
  wait_for(child, patience, experiment);
  read_log(log, experiment);
  read_tapes(tapes, experiment);
  return experiment;
}

// A child that is stuck in a driver may not even die, so a killed one is not waited for.
void Laboratory::wait_for(pid_t child, Duration patience, Experiment& experiment) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const timespec second{1, 0};
    const int signal = sigtimedwait(&signals_, nullptr, &second);
    const bool interrupted = signal > 0 && signal != SIGCHLD;
    if (!interrupted && std::chrono::steady_clock::now() < deadline) continue;
    kill(-child, SIGKILL);
    if (interrupted) throw Interruption{signal};
    experiment.timed_out = true;
    experiment.trouble = "did not finish within " + duration_text(patience);
    return;
  }
  if (WIFSIGNALED(status)) experiment.trouble = "died of " + signal_text(WTERMSIG(status));
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0) {
    experiment.trouble = fmt::format("exited with {}", WEXITSTATUS(status));
  }
}

}  // namespace oomtape
