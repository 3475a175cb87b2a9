#include "analyzer/cli/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include "analyzer/cli/screens.h"

namespace oomtape {
namespace {

void log(spdlog::level::level_enum level, std::string_view message) {
  using Mode = spdlog::color_mode;
  spdlog::logger logger("oomtape",
                        std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(
                            screen_at(STDERR_FILENO).colour ? Mode::always : Mode::never));
  logger.set_pattern(level == spdlog::level::info ? "%n: %v" : "%n: %^%l%$: %v");
  logger.log(level, printable(message));
}

}  // namespace

void log_info(std::string_view message) { log(spdlog::level::info, message); }
void log_warning(std::string_view message) { log(spdlog::level::warn, message); }
void log_error(std::string_view message) { log(spdlog::level::err, message); }

}  // namespace oomtape
