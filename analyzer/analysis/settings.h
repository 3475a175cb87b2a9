// Each framework's memory settings, as the version that ran spells them. A function returns
// nothing where the framework or version has no such setting.
#pragma once

#include <optional>
#include <string>

#include "analyzer/model/run.h"

namespace oomtape {

class Settings {
 public:
  Settings(const Process& process, const PoolIdentity& pool);

  // Make the pool take its memory as it needs it, or all of it at once.
  [[nodiscard]] std::optional<std::string> growth(bool on) const;
  // Switch to an allocator that does not suffer from holes, unless that is already done.
  [[nodiscard]] std::optional<std::string> against_fragmentation(Bytes request) const;
  // Set the pool's limit, on a device of `device_total` if that is known.
  [[nodiscard]] std::optional<std::string> limit(Bytes bytes,
                                                 std::optional<Bytes> device_total) const;
  // The limit that that setting really gives, which is no less.
  [[nodiscard]] Bytes settable_limit(Bytes bytes, std::optional<Bytes> device_total) const;
  [[nodiscard]] std::optional<std::string> async() const;
  [[nodiscard]] std::optional<std::string> expandable() const;
  [[nodiscard]] std::optional<std::string> max_split(Bytes size) const;

  [[nodiscard]] const std::string& framework() const { return framework_; }
  // Unknown where the version is.
  [[nodiscard]] std::optional<bool> at_least(int major, int minor) const;
  [[nodiscard]] std::string variable(const std::string& name) const;
  // What the job gave PyTorch's allocator, under either name.
  [[nodiscard]] std::string torch_allocator() const;

 private:
  // The variable with this option, and the others that the job has in it.
  [[nodiscard]] std::string with_torch_option(const std::string& name,
                                              const std::string& value) const;
  [[nodiscard]] std::string by_major(const std::string& first, const std::string& second) const;

  const Process& process_;
  Memory memory_;
  std::string pool_name_;
  std::string framework_;
  std::optional<int> major_;
  std::optional<int> minor_;
};

}  // namespace oomtape
