#include "analyzer/cli/pack_command.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>

#include "analyzer/cli/log.h"
#include "analyzer/cli/output_file.h"
#include "analyzer/cli/run/launch.h"
#include "analyzer/cli/status_line.h"
#include "analyzer/input/core/core_reader.h"
#include "analyzer/input/evidence.h"
#include "analyzer/input/input_error.h"
#include "analyzer/input/mapped_file.h"
#include "analyzer/input/pack/pack_writer.h"
#include "analyzer/input/tape/tape_image.h"
#include "analyzer/output/pack_text.h"

namespace oomtape {
namespace {

namespace fs = std::filesystem;

// A pack may be the only copy of its tapes.
std::string output_path(const PackOptions& options) {
  if (options.output == "-") return options.output;
  fs::path path = options.output;
  std::error_code error;
  if (options.output.ends_with('/')) fs::create_directories(path, error);
  if (fs::is_directory(path, error)) path /= host_name() + ".pack";
  if (!fs::exists(path, error)) return path;
  if (!fs::is_regular_file(path, error)) throw InputError(path, "this is not a regular file");
  if (!options.force && !fs::is_empty(path)) {
    throw InputError(path, "it exists. Choose another name, or replace it with --force");
  }
  if (is_tape(MappedFile(path).bytes())) throw InputError(path, "this is a tape, which is kept");
  return path;
}

void add_cores(Evidence& evidence, const PackOptions& options) {
  for (const std::string& path : evidence.cores) {
    const TapeCopy copy{tape_in_core(MappedFile(path).bytes(), path)};
    const tape::Header header = TapeImage::read_header(copy.bytes, path);
    if (options.run && header.run_id() != *options.run) continue;
    evidence.tapes.push_back(
        {path, header.run_id(), header.host(), {}, [copy] { return TapeCopy(copy); }});
  }
}

void add_to_list(PackContents& contents, const TapeCopy& copy, const TapeSource& tape) {
  const Process process =
      read_tape({copy.bytes}, tape.name, {.brief = true}, copy.sighting).process;
  ++contents.tapes_by_run[tape.run_id];
  contents.tape_bytes += copy.bytes.size();
  contents.hosts.insert(tape.host);
  if (!process.command.empty()) contents.commands.insert(process.command);
  for (const auto& [name, value] : process.environment) contents.variables.insert(name);
}

}  // namespace

void pack_command(const PackOptions& options, std::ostream& out) {
  PackContents contents{.path = output_path(options), .has_paths = !options.redaction.paths};
  OutputFile file(contents.path);
  file.refuse_terminal();
  StatusLine status(options.inputs);
  Symbolizer symbolizer;
  Evidence evidence(options.inputs, options.run, &symbolizer);
  if (!evidence.logs.empty()) {
    throw InputError(evidence.logs.front(),
                     "this is no tape, pack or core dump. A log is not packed: send it as it is");
  }
  add_cores(evidence, options);
  if (options.this_host) {
    std::erase_if(evidence.tapes,
                  [host = host_name()](const auto& tape) { return tape.host != host; });
  }
  std::set<std::string_view> launches;
  for (const TapeSource& tape : evidence.tapes) launches.insert(launch_id(tape.run_id));
  std::erase_if(evidence.records, [&](const observed::Record& record) {
    return !launches.contains(launch_id(record.run_id()));
  });

  PackWriter writer(file.stream(), symbolizer, options.redaction);
  writer.add_records(evidence.records);
  for (const TapeSource& tape : evidence.tapes) {
    status.show(fmt::format("packing tape {} of {}", &tape - evidence.tapes.data() + 1,
                            evidence.tapes.size()));
    TapeCopy copy;
    try {
      copy = tape.copy();
    } catch (const InputError& unreadable) {
      if (!tape.among_others) throw;
      evidence.notes.push_back(note_on(unreadable));
      continue;
    }
    writer.add_tape(copy, tape.name);
    add_to_list(contents, copy, tape);
  }
  status.end();
  for (const std::string& note : evidence.notes) log_warning(note);
  if (contents.tapes_by_run.empty()) {
    throw InputError(options.inputs.front(), std::string("there is no tape to pack") +
                                                 (options.run ? " of run " + *options.run : "") +
                                                 (options.this_host ? " from " + host_name() : ""));
  }
  writer.finish();
  contents.bytes = file.finish();
  for (const auto& [binary, calls] : writer.calls()) contents.calls += calls.size();
  contents.binaries = writer.calls().size();
  for (const std::string& problem : writer.problems()) log_warning(problem);
  write_pack_contents(file.is_standard_output() ? std::cerr : out, contents);
}

}  // namespace oomtape
