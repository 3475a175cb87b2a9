// Runs small jobs under the shim, each in a child process, in a scratch folder that is then
// removed.
#pragma once

#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/model/run.h"

namespace oomtape {

using Variables = std::map<std::string, std::string>;

struct Experiment {
  // Empty if it exited with 0; else a clause on how it ended, with its last words.
  std::string trouble;
  bool timed_out = false;
  // Its lines "doctor NAME VALUE", by name.
  std::map<std::string, std::string> said;
  std::vector<std::string> complaints;  // the shim's, on standard error
  std::optional<Process> recorded;
  std::optional<Bytes> ring_limit;
};

// Thrown when the user asks the program to stop. The child is gone by then.
struct Interruption {
  int signal = 0;
};

// Make it before any thread, as it blocks the signals that it waits for.
class Laboratory {
 public:
  // The folder is made in `place`, or if that cannot be, among the temporary files.
  explicit Laboratory(const std::filesystem::path& place);
  ~Laboratory();
  Laboratory(const Laboratory&) = delete;
  Laboratory& operator=(const Laboratory&) = delete;

  // Why the folder is not in `place`.
  [[nodiscard]] const std::error_code& place_error() const { return place_error_; }
  // Returns the path of a new file with that text.
  [[nodiscard]] std::string write(const std::string& name, std::string_view text) const;
  // With this process's environment, changed by `variables`.
  Experiment run(std::vector<std::string> command, Variables variables, Duration patience);

 private:
  void wait_for(pid_t child, Duration patience, Experiment& experiment) const;

  std::filesystem::path folder_;
  std::error_code place_error_;
  sigset_t signals_{};
  sigset_t blocked_before_{};
  int runs_ = 0;
};

}  // namespace oomtape
