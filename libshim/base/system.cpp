#include "libshim/base/system.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace oomtape::shim {

Descriptor::Descriptor(const char* path, int flags, mode_t mode)
    : number_(static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode))) {}

Descriptor::~Descriptor() {
  const KeepErrno keep;
  if (number_ >= 0) syscall(SYS_close, number_);
}

std::string_view read_file(const char* path, std::span<char> buffer) {
  const Descriptor file(path, O_RDONLY);
  std::size_t size = 0;
  while (file && size < buffer.size()) {
    const long got = syscall(SYS_read, file.number(), buffer.data() + size, buffer.size() - size);
    if (got <= 0) break;
    size += static_cast<std::size_t>(got);
  }
  return {buffer.data(), size};
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken(text.data(), std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::optional<std::uint64_t> leading_number(std::string_view text) {
  std::uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) return {};
  return number;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_readable(std::uintptr_t address) {
  // The kernel copies the new mask before it rejects the invalid `how`, so nothing is changed.
  const KeepErrno keep;
  return address != 0 && syscall(SYS_rt_sigprocmask, ~0, address, nullptr, 8) < 0 &&
         errno == EINVAL;
}

bool try_to_overwrite(std::uintptr_t address) {
  const KeepErrno keep;
  const BlockSignals all;  // so that the mask, which is what the kernel writes, is not zero
  return address != 0 && syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, address, 8) == 0;
}

std::uint64_t BlockSignals::until_return() {
  const std::uint64_t all = ~std::uint64_t{0};
  std::uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old, sizeof all);
  return old;
}

BlockSignals::~BlockSignals() {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &saved_, nullptr, sizeof saved_);
}

namespace {

// A pipe with no reader, or a file at its size limit, raises a signal that the job has not earned.
void write_without_signals(int descriptor, std::string_view text) {
  const auto bit = [](int signal) { return std::uint64_t{1} << (signal - 1); };
  const std::uint64_t both = bit(SIGPIPE) | bit(SIGXFSZ);
  std::uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &both, &old, sizeof old);
  if (syscall(SYS_write, descriptor, text.data(), text.size()) < 0 &&
      (errno == EPIPE || errno == EFBIG)) {
    const std::uint64_t raised = bit(errno == EPIPE ? SIGPIPE : SIGXFSZ);
    const timespec at_once{};
    syscall(SYS_rt_sigtimedwait, &raised, nullptr, &at_once, sizeof raised);
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old, nullptr, sizeof old);
}

}  // namespace

void say(const char* format, ...) {
  constexpr std::string_view kPrefix = "oomtape: ";
  std::array<char, 1024> line{};
  std::copy(kPrefix.begin(), kPrefix.end(), line.begin());
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(&line[kPrefix.size()], line.size() - kPrefix.size(), format, arguments);
  va_end(arguments);
  const std::size_t length = std::string_view(line.data()).size();
  line[length] = '\n';
  write_without_signals(STDERR_FILENO, {line.data(), length + 1});
}

}  // namespace oomtape::shim
