// Files, clocks and standard error, by direct system calls: libc's wrappers are cancellation
// points, and the job must not be able to cancel a thread inside the shim.
#pragma once

#include <sys/types.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string_view>

namespace oomtape::shim {

using Path = std::array<char, PATH_MAX>;

// Closed on exec. Keep one only briefly: the job may close descriptors that it does not know.
class Descriptor {
 public:
  Descriptor(const char* path, int flags, mode_t mode = 0);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

// As much of the file as fits in `buffer`; empty if it cannot be read.
std::string_view read_file(const char* path, std::span<char> buffer);

// Removes and returns the text up to the next `separator`, and drops that.
std::string_view take_until(std::string_view& text, char separator);

// The decimal number that `text` starts with.
std::optional<std::uint64_t> leading_number(std::string_view text);

// Empty where the variable is not set.
std::string_view variable(const char* name);

// Whether eight bytes can be read there now. One system call; safe in a signal handler.
bool is_readable(std::uintptr_t address);

// Writes eight bytes there, not all zero, if that would not fault. A stack grows to take them.
bool try_to_overwrite(std::uintptr_t address);

// Holds back all of this thread's signals.
class BlockSignals {
 public:
  BlockSignals() : saved_(until_return()) {}
  ~BlockSignals();
  BlockSignals(const BlockSignals&) = delete;
  BlockSignals& operator=(const BlockSignals&) = delete;

  // For a signal handler, whose return restores the mask. Gives the old one.
  static std::uint64_t until_return();

 private:
  std::uint64_t saved_;
};

// One line on standard error, after "oomtape: ".
[[gnu::format(printf, 1, 2)]] void say(const char* format, ...);

inline std::uint64_t clock_nanoseconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 +
         static_cast<std::uint64_t>(now.tv_nsec);
}

inline std::uint64_t clock_microseconds(clockid_t clock) {
  return clock_nanoseconds(clock) / 1'000;
}

class KeepErrno {
 public:
  KeepErrno() = default;
  ~KeepErrno() { errno_ = saved_; }
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;

  // Runs the job's own call: it sees the job's errno, and what it leaves there is kept.
  template <class Call>
  void around(const Call& call) {
    errno_ = saved_;
    call();
    saved_ = errno_;
  }

 private:
  int& errno_ = errno;  // finding it is a call into libc
  int saved_ = errno_;
};

}  // namespace oomtape::shim
