#include "analyzer/input/playback.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>

#include "analyzer/input/core/core_reader.h"
#include "analyzer/input/evidence.h"
#include "analyzer/input/identity.h"
#include "analyzer/input/input_error.h"
#include "analyzer/input/join/comparison.h"
#include "analyzer/input/mapped_file.h"
#include "analyzer/input/tape/tape_image.h"
#include "analyzer/model/parallel.h"

namespace oomtape {
namespace {

// Each holds a copy of its tape.
constexpr std::size_t kMostAtOnce = 8;

using Waiting = std::map<Identity, const Process*>;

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

class TapePlayer {
 public:
  TapePlayer(Waiting& waiting, const PlaybackSink& sink) : waiting_(waiting), sink_(sink) {}

  std::set<std::string> play(const std::vector<std::string>& inputs, const Run& run) {
    Evidence evidence(inputs, run.id, &symbolizer_);
    // The first reading has told of those that it left out.
    std::set<std::string_view> read;
    for (const Source& source : run.sources) read.insert(source.path);
    std::erase_if(evidence.tapes, [&](const TapeSource& it) { return !read.contains(it.name); });

    const std::size_t count = evidence.tapes.size() + evidence.cores.size();
    std::atomic<std::size_t> next = 0;
    for_each_index(std::min(count, kMostAtOnce), [&](std::size_t /*thread*/) {
      for (std::size_t index = next++; index < count; index = next++) {
        try {
          play_one(evidence, index);
        } catch (...) {
          next = count;
          end_turn(index);
          throw;
        }
        end_turn(index);
      }
    });
    return std::move(notes_);
  }

 private:
  void play_one(const Evidence& evidence, std::size_t index) {
    const Process* judged = nullptr;
    const auto offer = [&](const Process& whole, const EventSource& events) {
      judged = claim(whole);
      if (judged != nullptr) sink_({*judged, whole, events, [&] { await_turn(index); }});
    };
    const TapeOptions options{.symbolizer = &symbolizer_, .traces = false, .with_events = offer};
    RecordedProcess recorded;
    if (index >= evidence.tapes.size()) {
      const std::string& path = evidence.cores[index - evidence.tapes.size()];
      recorded = read_core(MappedFile(path).bytes(), path, options);
    } else if (const TapeSource& tape = evidence.tapes[index]; may_wait_on(tape.host, {})) {
      const TapeCopy copy = tape.copy();
      if (!may_wait_on(tape.host, TapeImage::read_header(copy.bytes, tape.name).pid())) return;
      recorded = read_tape({copy.bytes}, tape.name, options, copy.sighting);
    }
    if (judged == nullptr || recorded.process.complete) return;
    await_turn(index);
    notes_.insert(recorded.process.notes.begin(), recorded.process.notes.end());
  }

  bool may_wait_on(const std::string& host, std::optional<int> pid) {
    const std::lock_guard lock(mutex_);
    const auto next = waiting_.lower_bound({host, pid, std::nullopt});
    return next != waiting_.end() && next->second->host == host &&
           (!pid || next->second->pid == pid);
  }

  // A pack may hold the same tape as it was earlier.
  const Process* claim(const Process& process) {
    const std::lock_guard lock(mutex_);
    const auto found = waiting_.find(identity_of(process));
    const bool is_it = found != waiting_.end() && process.last_seen >= found->second->last_seen;
    return is_it ? waiting_.extract(found).mapped() : nullptr;
  }

  void await_turn(std::size_t index) {
    std::unique_lock lock(mutex_);
    turn_ended_.wait(lock, [&] { return turn_ == index; });
  }

  void end_turn(std::size_t index) {
    await_turn(index);
    const std::lock_guard lock(mutex_);
    ++turn_;
    turn_ended_.notify_all();
  }

  Waiting& waiting_;
  const PlaybackSink& sink_;
  Symbolizer symbolizer_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::size_t turn_ = 0;
  std::set<std::string> notes_;
};

}  // namespace

std::set<std::string> play_back(const std::vector<std::string>& inputs, const Run& run,
                                const std::vector<const Process*>& wanted,
                                const PlaybackSink& sink) {
  Waiting waiting;
  for (const Process* process : wanted) {
    if (join::is_taped(*process)) waiting.emplace(identity_of(*process), process);
  }
  std::set<std::string> notes;
  if (!waiting.empty()) notes = TapePlayer(waiting, sink).play(inputs, run);
  if (!waiting.empty()) throw InputError(inputs.front(), "a tape changed while it was being read");
  for (const Process* process : wanted) {
    if (join::is_taped(*process)) continue;
    const EventSource events = [&](const Pool& pool, const EventSink& take) {
      play_log(*process, pool, take);
    };
    sink({*process, with_all_pools(*process), events, [] {}});
  }
  return notes;
}

}  // namespace oomtape
