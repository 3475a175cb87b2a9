#include <re2/re2.h>

#include <cmath>
#include <iostream>

#include "analyzer/cli/bins_command.h"
#include "analyzer/cli/compare_command.h"
#include "analyzer/cli/export_command.h"
#include "analyzer/cli/report_command.h"
#include "analyzer/cli/syntax/syntax.h"
#include "analyzer/cli/whatif_command.h"

namespace oomtape {
namespace {

constexpr const char* kInputHelp =
    "A tape, a pack, a directory, a core dump or a log; - is standard input";

void add_choices(CLI::App& command, std::optional<std::string>& run,
                 std::optional<std::size_t>& failure) {
  command.add_option("--run", run, "Which run (default: the newest that ran out of memory)")
      ->option_text("ID");
  command.add_option("--failure", failure, "Which failure, as numbered in the report")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()))
      ->option_text("N");
}

// As in 512M, 1.5GiB or 1000000. All units are powers of 1,024. CLI11's own units would round the
// result to six digits.
void add_size(CLI::App& command, const char* name, std::optional<Bytes>& size, const char* help) {
  const auto set = [&size, name](const std::string& text) {
    static const RE2 form(R"(\s*([\d.]+)\s*(?:([kmgt])(?:i?b)?|b)?\s*)");
    double bytes = 0;
    std::string prefix;
    const bool matches = RE2::FullMatch(CLI::detail::to_lower(text), form, &bytes, &prefix);
    bytes *= std::pow(kKiB, prefix.empty() ? 0 : std::string_view(" kmgt").find(prefix));
    if (!matches || bytes >= 1e18) throw CLI::ValidationError(name, "takes a size, as in 512M");
    size = static_cast<Bytes>(bytes);
  };
  command.add_option_function<std::string>(name, set, help)->option_text("SIZE");
}

void add_html(CLI::App& command, std::optional<std::string>& file) {
  command.add_option("--html", file, "Also write a page with pictures, which opens offline")
      ->option_text("FILE");
}

}  // namespace

void add_report(CLI::App& app) {
  static ReportOptions options;
  CLI::App& command =
      *app.add_subcommand("report", "Say what failed, why, who held the memory and what to change");
  command.add_option("INPUT", options.inputs, kInputHelp)->required();
  add_choices(command, options.choice.run, options.choice.failure);
  const auto set_grouping = [](const std::string& text) {
    if (!options.set_grouping(text)) {
      throw CLI::ValidationError("--by", "takes op, scope, line or function, not " + text);
    }
  };
  command
      .add_option_function<std::string>("--by", set_grouping,
                                        "How to group holders (default: whichever says most)")
      ->option_text("op|scope|line|function");
  command.add_flag("--json", options.json, "Print JSON");
  add_html(command, options.html);
  add_examples(
      command,
      {{"Explain the newest run that ran out of memory", "report oomtape-out"},
       {"Explain a job that was not recorded, from its console log", "report slurm-4242.out"},
       {"Write a page to attach to a ticket", "report oomtape-out --html oom.html"},
       {"Join tapes and a log, and group the holders by line of Python",
        "report oomtape-out job.log --by line"}});
  command.callback([] { report_command(options, std::cout); });
}

void add_bins(CLI::App& app) {
  static BinsOptions options;
  CLI::App& command = *app.add_subcommand("bins", "Print a pool's bins as TensorFlow does");
  command.add_option("INPUT", options.input, kInputHelp)->required();
  command.add_option("--pool", options.choice.pool, "Which pool (default: the failing or largest)")
      ->option_text("NAME");
  const auto set_instant = [](const std::string& text) {
    if (!options.set_instant(text)) {
      throw CLI::ValidationError("--at", "takes failure, peak, end or seconds, not " + text);
    }
  };
  command
      .add_option_function<std::string>("--at", set_instant, "When (default: failure, else peak)")
      ->option_text("failure|peak|end|SECONDS");
  command.add_flag("--chunks", options.chunks, "Also list the regions and chunks");
  add_choices(command, options.run, options.choice.failure);
  command.add_option("--pid", options.choice.pid, "Which process, by its pid")->option_text("PID");
  command.add_option("--rank", options.choice.rank, "Which process, by its rank")
      ->option_text("RANK");
  add_examples(command, {{"The failing pool at the failure", "bins oomtape-out"},
                         {"Every chunk of one pool of rank 2, at its peak",
                          "bins oomtape-out --rank 2 --pool GPU_0_bfc --at peak --chunks"}});
  command.callback([] { bins_command(options, std::cout); });
}

void add_compare(CLI::App& app, int& status) {
  static CompareOptions options;
  CLI::App& command =
      *app.add_subcommand("compare", "Say what one run holds that another does not");
  command.add_option("A", options.a, kInputHelp)->required();
  command.add_option("B", options.b, "The same; name one directory twice for its two newest runs")
      ->required();
  command.add_option("--run-a", options.run_a, "Which run of A (default: the newest)")
      ->option_text("ID");
  command.add_option("--run-b", options.run_b, "Which run of B (default: the newest)")
      ->option_text("ID");
  add_size(command, "--fail-above", options.fail_above,
           "Exit with 3 if B's peak exceeds A's by more");
  command.add_flag("--json", options.json, "Print JSON");
  add_html(command, options.html);
  add_examples(command,
               {{"The two newest runs in one directory", "compare oomtape-out oomtape-out"},
                {"Fail a CI job whose peak has risen by more than 256 MiB",
                 "compare baseline.pack oomtape-out --fail-above 256M"}});
  command.callback(
      [&status] { status = compare_command(options, std::cout) ? kAnalysed : kAboveLimit; });
}

void add_whatif(CLI::App& app) {
  static WhatIfOptions options;
  CLI::App& command =
      *app.add_subcommand("whatif", "Replay the job with a change, or search for one that helps");
  static Changes& changes = options.changes;
  command.add_option("INPUT", options.inputs, kInputHelp)->required();
  add_choices(command, options.choice.run, options.choice.failure);
  add_size(command, "--limit", changes.limit, "Another limit for the pool, or another card");
  command
      .add_option_function<std::string>(
          "--growth", [](const std::string& text) { changes.growth = text == "on"; },
          "Whether BFC takes its memory as it needs it")
      ->check(CLI::IsMember({"on", "off"}))
      ->option_text("on|off");
  const auto set_allocator = [](const std::string& text) {
    using Kind = AllocatorRules::Kind;
    changes.allocator = text == "async" ? Kind::kAsync : Kind::kExpandable;
  };
  command.add_option_function<std::string>("--allocator", set_allocator, "Another allocator")
      ->check(CLI::IsMember({"async", "expandable"}))
      ->option_text("async|expandable");
  add_size(command, "--max-split", changes.max_split, "PyTorch's max_split_size_mb");
  add_size(command, "--pinned-limit", changes.pinned_limit, "A limit for the pinned pool");
  command.add_option("--without", changes.without, "Mend a leak, or remove a holder or a process")
      ->allow_extra_args(false)
      ->option_text("HOLDER");
  const auto set_batch = [](const std::string& text) {
    if (!options.set_batch(text))
      throw CLI::ValidationError("--batch", "takes OLD:NEW, as in 32:16");
  };
  command
      .add_option_function<std::string>("--batch", set_batch, "Another batch size (an estimate)")
      ->option_text("OLD:NEW");
  command.add_flag("--json", options.json, "Print JSON");
  add_examples(command,
               {{"Search for the smallest change that would have helped", "whatif oomtape-out"},
                {"Would half the batch fit on a card of 16 GiB?",
                 "whatif oomtape-out --batch 32:16 --limit 16G"}});
  command.callback([] { whatif_command(options, std::cout); });
}

void add_export(CLI::App& app) {
  static ExportOptions options;
  CLI::App& command =
      *app.add_subcommand("export", "Write a run for pprof, Perfetto, pandas or DuckDB");
  command.add_option("INPUT", options.inputs, kInputHelp)->required();
  command.add_option("--format", options.format, "A heap profile, a timeline or a table of events")
      ->required()
      ->check(CLI::IsMember({"pprof", "perfetto", "csv"}))
      ->option_text("pprof|perfetto|csv");
  command.add_option("-o,--output", options.output, "Where it goes; - is standard output")
      ->required()
      ->option_text("FILE");
  add_choices(command, options.choice.run, options.choice.failure);
  command.add_option("--pid", options.pid, "Only this process")->option_text("PID");
  command.add_option("--rank", options.rank, "Only this rank")->option_text("RANK");
  add_examples(command, {{"Who held the memory, for: go tool pprof -http=: job.pb.gz",
                          "export oomtape-out --format pprof -o job.pb.gz"},
                         {"A timeline, to open in ui.perfetto.dev",
                          "export oomtape-out --format perfetto -o job.pftrace"},
                         {"Every allocation and free of one rank",
                          "export oomtape-out --format csv --rank 0 -o events.csv"}});
  command.callback([] { export_command(options); });
}

}  // namespace oomtape
