#include "analyzer/input/playback.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "analyzer/input/core/core_reader.h"
#include "analyzer/input/evidence.h"
#include "analyzer/input/input_error.h"
#include "analyzer/input/join/comparison.h"
#include "analyzer/input/mapped_file.h"
#include "analyzer/input/tape/tape_image.h"

namespace oomtape {
namespace {

using Identity = std::tuple<std::string, std::optional<int>, std::optional<Time>>;
using Waiting = std::map<Identity, const Process*>;

Identity identity_of(const Process& process) {
  return {process.host, process.pid, process.started};
}

std::optional<Bytes> if_known(const std::optional<Figure>& figure) {
  return figure && figure->precision <= Precision::kRounded ? std::optional(figure->bytes)
                                                            : std::nullopt;
}

void play_log(const Process& process, const Pool& pool, const EventSink& sink) {
  for (const Failure& failure : process.failures) {
    if (!failure.line || failure.pool.name != pool.identity.name) continue;
    const auto tell = [&](Event::Kind kind, const Chunk& chunk) {
      sink({kind, failure.time, &chunk, if_known(failure.figures.in_use),
            if_known(failure.figures.reserved)});
    };
    tell(Event::Kind::kRefuse, {.requested = if_known(failure.requested), .site = failure.site});
    if (!failure.state) continue;
    for (const Chunk& chunk : failure.state->chunks) tell(Event::Kind::kLive, chunk);
  }
}

// A log can name a pool in a refusal and nowhere else.
Process with_all_pools(Process process) {
  for (const Failure& failure : process.failures) {
    const auto is_its = [&](const Pool& pool) { return pool.identity.name == failure.pool.name; };
    if (std::ranges::none_of(process.pools, is_its)) process.pools.push_back({failure.pool});
  }
  return process;
}

void play_tapes(const std::vector<std::string>& inputs, const Run& run, Waiting& waiting,
                const PlaybackSink& sink, std::set<std::string>& notes) {
  Symbolizer symbolizer;
  const Evidence evidence(inputs, run.id, &symbolizer);
  bool played = false;
  const auto offer = [&](const Process& process, const EventSource& events) {
    const auto found = waiting.find(identity_of(process));
    // A pack may hold the same tape as it was earlier.
    played = found != waiting.end() && process.last_seen >= found->second->last_seen;
    if (played) sink(*waiting.extract(found).mapped(), process, events);
  };
  const TapeOptions options{.symbolizer = &symbolizer, .traces = false, .with_events = offer};
  const auto take_notes = [&](const RecordedProcess& recorded) {
    if (std::exchange(played, false) && !recorded.process.complete) {
      notes.insert(recorded.process.notes.begin(), recorded.process.notes.end());
    }
  };
  for (const TapeSource& tape : evidence.tapes) {
    if (waiting.empty()) return;
    // The first reading has told of those that it left out.
    if (std::ranges::count(run.sources, tape.name, &Source::path) == 0) continue;
    const TapeCopy copy = tape.copy();
    const tape::Header header = TapeImage::read_header(copy.bytes, tape.name);
    const auto next = waiting.lower_bound({header.host(), header.pid(), std::nullopt});
    if (next == waiting.end() || next->second->pid != static_cast<int>(header.pid())) continue;
    take_notes(read_tape({copy.bytes}, tape.name, options, copy.sighting));
  }
  for (const std::string& path : evidence.cores) {
    if (!waiting.empty()) take_notes(read_core(MappedFile(path).bytes(), path, options));
  }
}

}  // namespace

std::set<std::string> play_back(const std::vector<std::string>& inputs, const Run& run,
                                const std::vector<const Process*>& wanted,
                                const PlaybackSink& sink) {
  Waiting waiting;
  for (const Process* process : wanted) {
    if (join::is_taped(*process)) waiting.emplace(identity_of(*process), process);
  }
  std::set<std::string> notes;
  if (!waiting.empty()) play_tapes(inputs, run, waiting, sink, notes);
  if (!waiting.empty()) throw InputError(inputs.front(), "a tape changed while it was being read");
  for (const Process* process : wanted) {
    if (join::is_taped(*process)) continue;
    sink(*process, with_all_pools(*process),
         [&](const Pool& pool, const EventSink& take) { play_log(*process, pool, take); });
  }
  return notes;
}

}  // namespace oomtape
