#include "analyzer/cli/top/full_screen.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <iostream>

namespace oomtape {
namespace {

// The other screen, no cursor, and no wrapping of a line whose characters are wide.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

}  // namespace

FullScreen::FullScreen() {
  sigemptyset(&signals_);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH}) {
    sigaddset(&signals_, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  signal_file_ = signalfd(-1, &signals_, SFD_CLOEXEC);
  enter();
}

FullScreen::~FullScreen() {
  leave();
  close(signal_file_);
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
}

void FullScreen::enter() {
  // In the background, this is what stops the program until it is brought forward.
  tcdrain(STDOUT_FILENO);
  has_keys_ = tcgetattr(STDIN_FILENO, &before_) == 0;
  if (has_keys_) {
    termios each_key = before_;
    each_key.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    each_key.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSANOW, &each_key);
  }
  std::cout << kEnter << std::flush;
}

void FullScreen::leave() {
  std::cout << kLeave << std::flush;
  if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &before_);
}

void FullScreen::quit() {
  leave();
  _exit(0);
}

void FullScreen::draw(std::string_view text, std::size_t rows, std::string_view footer) {
  std::string frame;
  for (std::size_t row = 1; row <= rows + 1; ++row) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    frame += fmt::format("\x1b[{}H\x1b[K{}", row, row <= rows ? line : footer);
  }
  std::cout << frame << std::flush;
}

std::optional<std::string> FullScreen::wait(Duration most) {
  std::array<pollfd, 2> files{{{signal_file_, POLLIN}, {has_keys_ ? STDIN_FILENO : -1, POLLIN}}};
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(most).count();
  if (poll(files.data(), files.size(), static_cast<int>(std::max(milliseconds, 0L))) <= 0)
    return {};
  if (signalfd_siginfo signal{}; files[0].revents != 0) {
    if (read(signal_file_, &signal, sizeof signal) > 0) obey(static_cast<int>(signal.ssi_signo));
    return "";
  }
  std::array<char, 64> keys{};
  const ssize_t count = read(STDIN_FILENO, keys.data(), keys.size());
  if (count <= 0) quit();  // the terminal has gone
  return std::string(keys.data(), count);
}

// The signal does what it would have, which returns after Ctrl-Z, or if it is ignored.
void FullScreen::obey(int signal) {
  if (signal == SIGWINCH) return;
  leave();
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  std::raise(signal);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  enter();
}

}  // namespace oomtape
