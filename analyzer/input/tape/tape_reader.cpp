#include "analyzer/input/tape/tape_reader.h"

#include <fmt/core.h>

#include "analyzer/input/mapped_file.h"
#include "analyzer/input/tape/read_events.h"
#include "analyzer/input/tape/read_failures.h"
#include "analyzer/input/tape/read_fate.h"
#include "analyzer/input/tape/read_pools.h"
#include "analyzer/input/tape/read_samples.h"
#include "analyzer/input/tape/read_trace.h"

namespace oomtape {
namespace {

constexpr int kTriesWhileRunning = 50;

struct Reading {
  RecordedProcess result;
  bool flawed = false;
};

Process identify(const TapeContext& tape, const tape::Records& catalog) {
  const tape::Header& header = tape.image.header();
  Process process{.pid = header.pid(),
                  .parent_pid = header.parent_pid(),
                  .host = header.host(),
                  .rank = OOMTAPE_FIELD(header, rank),
                  .local_rank = OOMTAPE_FIELD(header, local_rank),
                  .world_size = OOMTAPE_FIELD(header, world_size),
                  .command = {catalog.arguments().begin(), catalog.arguments().end()},
                  .started = tape.time(0),
                  .brief = tape.brief,
                  .notes = {catalog.notes().begin(), catalog.notes().end()}};
  if (header.has_clock_error()) {
    process.clock_error = Duration(std::min(header.clock_error(), kLatestTapeTime));
  }
  for (const std::string& assignment : catalog.variables()) {
    const std::size_t sign = assignment.find('=');
    process.environment[assignment.substr(0, sign)] = assignment.substr(sign + 1);
  }
  if (catalog.has_framework()) {
    process.framework = {catalog.framework().name(), catalog.framework().version()};
  }
  return process;
}

void note_losses(const TapeContext& tape, const tape::Records& catalog, Process& process) {
  const auto lost = [&](std::string note) {
    process.complete = false;
    process.notes.push_back(std::move(note));
  };
  for (const std::string& gap : catalog.gaps()) lost(gap);
  const auto losses = tape.image.status().value_or(layout::Status{}).losses;
  if (losses[layout::kStopped] != 0) {
    lost("Recording stopped early, because the tape could not grow. The figures are from then.");
  }
  if (const auto count = losses[layout::kLostEvents]) {
    lost(fmt::format("{} events did not fit in the recorder's tables.", count));
  }
  if (const auto count = losses[layout::kUnknownFrees]) {
    lost(fmt::format("{} frees were of memory whose allocation bypassed the hooks.", count));
  }
  if (const auto count = losses[layout::kMissedFrees]) {
    lost(fmt::format("{} allocations were freed in a way that bypassed the hooks.", count));
  }
  if (losses[layout::kLostSites] != 0) {
    process.notes.emplace_back(
        "The job has more distinct sites than a tape holds, so some "
        "allocations lack part of theirs. Sizes are not affected.");
  }
  for (const auto& [id, pool] : tape.pools) {
    if (pool.facts.joined_late()) {
      lost(fmt::format("What {} held when this process was forked is not counted.",
                       pool.facts.name()));
    }
    if (pool.facts.inexact_order()) {
      process.notes.push_back(
          fmt::format("In {}, calls that ran at the same time may be recorded out of order.",
                      pool.facts.name()));
    }
  }
  process.notes.insert(process.notes.end(), tape.sites.problems().begin(),
                       tape.sites.problems().end());
}

Reading read(const std::vector<std::string_view>& pieces, const std::string& name,
             const TapeOptions& options, const Sighting& sighting) {
  const bool running = sighting.running;
  TapeImage image(pieces, name);
  const tape::Records catalog = image.catalog();
  SiteTable sites(catalog, options.symbolizer);
  if (!options.brief) sites.read_symbols_ahead();
  auto pools = find_pools(image, catalog);
  TapeContext tape{image, sites, pools, options.brief, options.traces};
  const bool cut = !image.status() || image.size() < image.status()->file_size;

  Process process = identify(tape, catalog);
  TapeFailures failures = read_failures(tape, cut && !running);
  process.failures = std::move(failures.kept);
  for (auto& [id, pool] : pools) {
    process.pools.push_back(read_pool(tape, pool, options.seek));
    if (options.history && !options.brief && pool.end)
      process.pools.back().history = read_history(tape, pool);
    process.pools.back().refusal_counts = std::move(failures.counts[id]);
  }
  read_samples(tape, catalog, process);
  sites.await_symbols();
  read_fate(tape, sighting, options.symbolizer, process);
  if (options.with_events) options.with_events(process, events_of(tape, process));
  note_losses(tape, catalog, process);

  const bool flawed = cut || image.flawed || sites.has_gaps();
  if (flawed) {
    process.complete = false;
    process.notes.push_back(
        running ? name + " changed faster than it could be read. A larger OOMTAPE_SIZE helps."
        : cut   ? fmt::format("{} is truncated after {} bytes. What is whole in it is reported.",
                              name, image.size())
                : name + " is damaged. What is whole in it is reported.");
  }
  return {{image.header().run_id(), std::move(process)}, flawed};
}

// `copy`, if not null, gets the bytes, and they are then read only to see that they have settled.
RecordedProcess read_settled(const std::string& path, const TapeOptions& options, TapeCopy* copy) {
  for (int tries = 1;; ++tries) {
    const MappedFile file(path);
    file.read_ahead();
    const Sighting sighting = look_for(TapeImage::read_header(file.bytes(), path), file.locked());
    if (copy != nullptr && !sighting.running) {
      *copy = {std::string(file.bytes()), sighting};
      return {};
    }
    const std::string still = sighting.running ? snapshot(file.bytes()) : "";
    const std::string_view bytes = sighting.running ? still : file.bytes();
    Reading reading = read({bytes}, path, options, sighting);
    if (sighting.running && reading.flawed && tries < kTriesWhileRunning) continue;
    if (copy != nullptr) *copy = {std::string(bytes), sighting};
    return std::move(reading.result);
  }
}

}  // namespace

RecordedProcess read_tape_file(const std::string& path, const TapeOptions& options) {
  return read_settled(path, options, nullptr);
}

RecordedProcess read_tape(const std::vector<std::string_view>& pieces, const std::string& name,
                          const TapeOptions& options, const Sighting& sighting) {
  return read(pieces, name, options, sighting).result;
}

TapeCopy copy_tape_file(const std::string& path) {
  TapeCopy copy;
  read_settled(path, {.brief = true}, &copy);
  return copy;
}

std::string tape_run_id(const std::string& path) {
  return TapeImage::read_header(MappedFile(path).bytes(), path).run_id();
}

}  // namespace oomtape
