#pragma once

#include <string>
#include <string_view>

namespace oomtape {

// A regular file, read-only. The view follows changes within the size that it had when opened.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);  // throws InputError
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  // Whether some process has it locked, as the shim has a tape for as long as that is mapped.
  [[nodiscard]] bool locked() const { return locked_; }
  // Stops counting a part of it as resident. It can still be read.
  void release(std::string_view part) const;
  // Asks the disk for all of it at once, where page faults would ask a piece at a time.
  void read_ahead() const;

 private:
  std::string_view bytes_;
  bool locked_ = false;
};

}  // namespace oomtape
