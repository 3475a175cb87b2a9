// The whole terminal, for as long as this lives. It is given back as it was, also when a signal
// ends or stops the program.
#pragma once

#include <termios.h>

#include <csignal>
#include <optional>
#include <string>
#include <string_view>

#include "analyzer/model/units.h"

namespace oomtape {

// Make it before any thread, as it blocks the signals that it deals with.
class FullScreen {
 public:
  FullScreen();
  ~FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;

  // The first `rows` lines of `text`, and `footer` in the row after those.
  static void draw(std::string_view text, std::size_t rows, std::string_view footer);
  // Waits for at most that long. Gives what was typed, or nothing if the time just passed. The
  // screen needs drawing after any answer, an empty one too.
  std::optional<std::string> wait(Duration most);
  // Gives the terminal back, and ends the program at once, whatever its other threads are doing.
  [[noreturn]] void quit();

 private:
  void enter();
  void leave();
  void obey(int signal);

  sigset_t signals_{};
  int signal_file_ = -1;
  bool has_keys_ = false;
  termios before_{};
};

}  // namespace oomtape
