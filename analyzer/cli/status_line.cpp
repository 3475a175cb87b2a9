#include "analyzer/cli/status_line.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "analyzer/cli/screens.h"

namespace oomtape {
namespace {

using namespace std::chrono_literals;

constexpr auto kRedrawEvery = 400ms;
constexpr std::string_view kEraseLine = "\r\x1b[K";

bool is_piped(int stream) {
  struct stat status {};
  return fstat(stream, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

}  // namespace

StatusLine::StatusLine(std::string_view text) : text_(text) { start(); }

StatusLine::StatusLine(const std::vector<std::string>& inputs) : text_("reading") {
  if (std::ranges::count(inputs, "-") == 0) start();
}

void StatusLine::start() {
  if (can_redraw(STDERR_FILENO) && !is_piped(STDOUT_FILENO)) {
    drawer_ = std::thread([this] { keep_drawing(); });
  }
}

void StatusLine::show(std::string_view text) {
  const std::lock_guard lock(mutex_);
  text_ = text;
}

void StatusLine::end() {
  if (!drawer_.joinable()) return;
  std::unique_lock lock(mutex_);
  ended_ = true;
  lock.unlock();
  woken_.notify_one();
  drawer_.join();
}

void StatusLine::keep_drawing() {
  const auto start = std::chrono::steady_clock::now();
  bool drawn = false;
  std::unique_lock lock(mutex_);
  while (!woken_.wait_for(lock, kRedrawEvery, [&] { return ended_; })) {
    if (!is_in_foreground(STDERR_FILENO)) continue;
    const auto seconds = (std::chrono::steady_clock::now() - start) / 1s;
    const std::string line = fmt::format("{}... {} s", text_, seconds);
    std::cerr << std::string(kEraseLine) + shortened(line, screen_at(STDERR_FILENO).columns - 1);
    drawn = true;
  }
  if (drawn) std::cerr << kEraseLine;
}

}  // namespace oomtape
