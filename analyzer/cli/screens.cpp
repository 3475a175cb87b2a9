#include "analyzer/cli/screens.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "analyzer/cli/run/launch.h"

namespace oomtape {

Screen screen_at(int stream) {
  Screen screen;
  winsize size{};
  if (ioctl(stream, TIOCGWINSZ, &size) != 0) return screen;
  const long columns = number_in("COLUMNS") > 0 ? number_in("COLUMNS") : size.ws_col;
  if (columns > 0) screen.columns = std::clamp<std::size_t>(columns, Screen::kNarrowest, 1000);
  if (size.ws_row > 0) screen.rows = size.ws_row;
  screen.colour = can_redraw(stream) && variable("NO_COLOR").empty();
  return screen;
}

bool can_redraw(int stream) {
  const std::string type = variable("TERM");
  return isatty(stream) != 0 && !type.empty() && type != "dumb";
}

bool is_in_foreground(int stream) {
  const pid_t owner = tcgetpgrp(stream);
  return owner <= 0 || owner == getpgrp();
}

}  // namespace oomtape
