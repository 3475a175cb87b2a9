// oomtape doctor
#pragma once

#include <iosfwd>
#include <optional>
#include <string>

namespace oomtape {

struct DoctorOptions {
  std::string directory;  // empty for the default
  std::string python;     // empty for that on the PATH
  std::optional<int> gpu;
  bool json = false;
  bool be_the_job = false;  // that it records
};

// False if a check failed.
bool doctor_command(const DoctorOptions& options, std::ostream& out);

}  // namespace oomtape
