// What --html names.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/cli/output_file.h"
#include "analyzer/cli/status_line.h"

namespace oomtape {

// Make it before the work, as an OutputFile.
class PageFile {
 public:
  PageFile(const std::optional<std::string>& path, const std::vector<std::string>& inputs);

  // Writes the page if one is wanted, then the command's usual output unless the page has taken its
  // place.
  void write(StatusLine& status, const std::function<void(std::ostream&)>& page,
             const std::function<void()>& usual);

 private:
  std::string path_;
  std::optional<OutputFile> file_;
};

}  // namespace oomtape
