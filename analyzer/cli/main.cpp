#include <unistd.h>

#include <csignal>
#include <exception>
#include <iostream>

#include "analyzer/cli/log.h"
#include "analyzer/cli/screens.h"
#include "analyzer/cli/syntax/syntax.h"

namespace oomtape {
namespace {

int execute(int argc, char** argv) {
  CLI::App app("A flight recorder for GPU memory", "oomtape");
  app.set_version_flag("--version", "oomtape " OOMTAPE_VERSION);
  app.require_subcommand(0, 1);
  RunOptions run;
  add_run(app, run);
  int status = kAnalysed;
  add_report(app);
  add_bins(app);
  add_compare(app, status);
  add_whatif(app);
  add_top(app);
  add_export(app);
  add_pack(app);
  add_doctor(app, status);
  add_examples(app, {{"Record a job; if memory runs out, the report follows its output",
                      "run -- python train.py"},
                     {"See that report again", "report oomtape-out"},
                     {"A command's options and examples", "report --help"}});
  const int own_words = run.take_command(argc, argv);
  // A reader that has had enough is no error, whatever our parent chose. A job keeps that choice.
  if (run.command.empty()) std::signal(SIGPIPE, SIG_DFL);
  set_screen(std::cout, screen_at(STDOUT_FILENO));
  try {
    app.parse(own_words, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const std::string command = chosen.empty() ? "" : chosen.front()->get_name() + " ";
    log_error(std::string(error.what()) + " (see oomtape " + command + "--help)");
    return kWrongCall;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kWrongCall;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace oomtape

int main(int argc, char** argv) {
  try {
    return oomtape::execute(argc, argv);
  } catch (const std::exception& error) {
    oomtape::log_error(error.what());
    return oomtape::kNotAnalysed;
  }
}
