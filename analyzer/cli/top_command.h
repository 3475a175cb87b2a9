// oomtape top
#pragma once

#include <optional>
#include <string>

namespace oomtape {

struct TopOptions {
  std::string directory;  // empty for the default
  std::optional<std::string> run;
  double interval = 2;  // seconds
  bool once = false;
  bool json = false;
};

// Throws where the directory cannot be followed, or `once` finds no tape.
void top_command(const TopOptions& options);

}  // namespace oomtape
