// A file that the user asked for. It appears whole or not at all, and is private to its owner.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "analyzer/model/units.h"

namespace oomtape {

// Make it before the work, so that a wrong path costs no time. "-" is standard output, and a pipe
// or a device is written as it is. Everything throws InputError, the stream's writes too.
// There is one at a time: a signal that ends the program removes what it had written.
class OutputFile {
 public:
  // Refuses to replace one of `inputs`, or any tape, pack, core dump or record of a run.
  OutputFile(const std::string& path, const std::vector<std::string>& inputs);
  // For a caller that has decided by itself what may be replaced.
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  std::ostream& stream() { return stream_; }
  // For what is not text.
  void refuse_terminal() const;
  [[nodiscard]] bool is_standard_output() const { return standard_; }
  // Puts the file in its place, and returns its size. Without this call, nothing is left.
  Bytes finish();

 private:
  class Buffer;

  std::string name_;
  std::string target_;   // with its links resolved
  std::string partial_;  // empty where the file is written as it is
  bool standard_ = false;
  std::unique_ptr<Buffer> buffer_;
  std::ostream stream_{nullptr};
};

}  // namespace oomtape
