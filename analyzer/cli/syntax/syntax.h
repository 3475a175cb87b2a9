// The command line. Only this folder and main.cpp know CLI11; each command's work is in a file of
// its own. A command runs when the line is parsed, with options that last as long as the program.
#pragma once

#include <CLI/CLI.hpp>
#include <initializer_list>
#include <string>

#include "analyzer/cli/run_command.h"

namespace oomtape {

inline constexpr int kAnalysed = 0;
inline constexpr int kNotAnalysed = 1;
inline constexpr int kWrongCall = 2;
inline constexpr int kAboveLimit = 3;

struct Example {
  const char* purpose;
  const char* arguments;
};

inline void add_examples(CLI::App& command, std::initializer_list<Example> examples) {
  std::string text = "Examples:";
  for (const auto& [purpose, arguments] : examples) {
    text.append("\n  # ").append(purpose).append("\n  oomtape ").append(arguments);
  }
  command.footer(text);
}

// Commands for a job, its machine and its tapes.
void add_run(CLI::App& app, RunOptions& options);
void add_top(CLI::App& app);
void add_pack(CLI::App& app);
void add_doctor(CLI::App& app, int& status);

// Commands that analyse any input.
void add_report(CLI::App& app);
void add_bins(CLI::App& app);
void add_compare(CLI::App& app, int& status);
void add_whatif(CLI::App& app);
void add_export(CLI::App& app);

}  // namespace oomtape
