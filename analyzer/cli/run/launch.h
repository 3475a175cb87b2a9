// What a job is started with: the shim, a directory and a run id.
#pragma once

#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

namespace oomtape {

struct Launch {
  std::vector<std::string> command;
  std::filesystem::path directory;  // absolute
  std::filesystem::path shim;
  bool preloaded = false;
  std::string id;
  bool shared = false;  // other calls of `run` may have the same id
  // The names that were in the directory before, and so need no look. Empty for a shared id.
  std::unordered_set<std::string> earlier;

  // What to type for the report on a run in the directory, by default this one.
  [[nodiscard]] std::string report_command(const std::string& run_id = "") const;
};

// The shim of this installation, by a path that LD_PRELOAD can hold. Throws if there is none.
std::filesystem::path find_shim();

// Sets this process's environment for the job to inherit. `directory` may be empty. Where the shim
// cannot be preloaded, it says why and leaves the environment alone.
Launch prepare_launch(const std::string& directory, std::vector<std::string> command);

// `given`, unless that is empty.
std::string tape_directory(const std::string& given);
std::string host_name();
// Empty where the variable is not set.
std::string variable(const char* name);
// 0 where the variable is not a number.
long number_in(const char* name);

// As one word of a shell's command.
std::string shell_word(const std::string& text);

}  // namespace oomtape
