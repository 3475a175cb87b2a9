#include <iostream>

#include "analyzer/cli/doctor_command.h"
#include "analyzer/cli/pack_command.h"
#include "analyzer/cli/syntax/syntax.h"
#include "analyzer/cli/top_command.h"

namespace oomtape {

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Record a job, and report if memory ran out");
  // For the help only: RunOptions::take_command has taken these words.
  command.add_option("COMMAND", "The job and its arguments, after --")->option_text("...");
  command
      .add_option("-o,--output", options.directory,
                  "Where tapes go (default: $OOMTAPE_DIR, else ./oomtape-out)")
      ->option_text("DIR");
  add_examples(command, {{"Record a job in ./oomtape-out", "run -- python train.py"},
                         {"Record every rank on this host, in a directory of your choice",
                          "run -o /scratch/tapes -- torchrun --nproc-per-node 8 train.py"}});
  command.callback([&options] {
    if (options.command.empty()) throw CLI::RequiredError("COMMAND");
    run_command(options);
  });
}

void add_top(CLI::App& app) {
  static TopOptions options;
  CLI::App& command = *app.add_subcommand("top", "Watch a running job's memory");
  command.add_option("DIR", options.directory,
                     "Its tapes (default: $OOMTAPE_DIR, else ./oomtape-out)");
  command.add_option("--run", options.run, "Which run (default: the newest that is running)")
      ->option_text("ID");
  command.add_option("--interval", options.interval, "The least time between looks (default: 2)")
      ->check(CLI::Range(0.05, 86400.0))
      ->option_text("SECONDS");
  command.add_flag("--once", options.once, "Look once, print that and exit");
  command.add_flag("--json", options.json, "Print JSON; without --once, a line for each look");
  add_examples(command, {{"Follow the job that is recording here", "top oomtape-out"},
                         {"Its figures now, for an alert", "top oomtape-out --once --json"}});
  command.callback([] { top_command(options); });
}

void add_pack(CLI::App& app) {
  static PackOptions options;
  CLI::App& command =
      *app.add_subcommand("pack", "Put tapes and their symbols in one file, to read elsewhere");
  command
      .add_option("INPUT", options.inputs, "A tape, a pack, a directory of those or a core dump")
      ->required();
  command.add_option("-o,--output", options.output, "The pack; in a directory it is HOST.pack")
      ->required()
      ->option_text("FILE");
  command.add_option("--run", options.run, "Which run (default: all)")->option_text("ID");
  command.add_flag("--this-host", options.this_host, "Only the tapes of this host");
  command.add_flag("--no-commands", options.redaction.commands, "Drop the command lines");
  command.add_flag("--no-paths", options.redaction.paths, "Drop the folders of all paths");
  command.add_flag("--force", options.force, "Replace FILE if it exists");
  add_examples(command, {{"One file to attach to a ticket", "pack oomtape-out -o job.pack"},
                         {"The same, without command lines and folder names",
                          "pack oomtape-out -o job.pack --no-commands --no-paths"}});
  command.callback([] { pack_command(options, std::cout); });
}

void add_doctor(CLI::App& app, int& status) {
  static DoctorOptions options;
  CLI::App& command =
      *app.add_subcommand("doctor", "Say whether recording will work here, and what to fix");
  command
      .add_option("-o,--output", options.directory,
                  "Where tapes would go (default: $OOMTAPE_DIR, else ./oomtape-out)")
      ->option_text("DIR");
  command
      .add_option("--python", options.python, "The job's interpreter (default: that on the PATH)")
      ->option_text("PATH");
  command.add_option("--gpu", options.gpu, "Test on this GPU, even if it is busy")
      ->check(CLI::NonNegativeNumber)
      ->option_text("N");
  command.add_flag("--json", options.json, "Print JSON");
  command.add_flag("--be-the-job", options.be_the_job)->group("");
  add_examples(command, {{"Check this machine, from the job's own environment", "doctor"},
                         {"Check another interpreter and directory",
                          "doctor --python /opt/venv/bin/python -o /scratch/tapes"}});
  command.callback(
      [&status] { status = doctor_command(options, std::cout) ? kAnalysed : kNotAnalysed; });
}

}  // namespace oomtape
