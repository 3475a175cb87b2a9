// What is at the other end of a standard stream.
#pragma once

#include "analyzer/output/terminal.h"

namespace oomtape {

// A terminal's present size, unless COLUMNS gives its width, and colour unless NO_COLOR or TERM
// forbids it. Anything else gets the same plain text everywhere.
Screen screen_at(int stream);
// Whether it is a terminal whose cursor can be moved.
bool can_redraw(int stream);
// False only while a shell has given the terminal to another job.
bool is_in_foreground(int stream);

}  // namespace oomtape
