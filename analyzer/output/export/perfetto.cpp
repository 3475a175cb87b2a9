// The schema is perfetto_trace.proto of github.com/google/perfetto.
#include <ostream>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <utility>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/levels.h"
#include "analyzer/analysis/refusal_text.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/model/log_line.h"
#include "analyzer/output/export/exporter.h"
#include "analyzer/output/terminal.h"

namespace oomtape {
namespace {

using Writer = protozero::pbf_writer;
using Track = std::uint64_t;

// The fields of each message, and the values of its enums.
enum TraceField : std::uint32_t { kPacket = 1 };
enum PacketField : std::uint32_t { kTime = 8, kSequenceId = 10, kEvent = 11, kDescriptor = 60 };
enum TrackField : std::uint32_t {
  kId = 1,
  kTrackName = 2,
  kProcess = 3,
  kParent = 5,
  kCounter = 8
};
enum ProcessField : std::uint32_t { kPid = 1, kProcessName = 6 };
enum CounterField : std::uint32_t { kUnit = 3, kAxis = 7 };
enum EventField : std::uint32_t { kArgument = 4, kType = 9, kTrack = 11, kName = 23, kValue = 30 };
enum ArgumentField : std::uint32_t { kNumber = 3, kText = 6, kArgumentName = 10 };
enum EventType : std::int32_t { kSliceBegin = 1, kSliceEnd = 2, kInstant = 3, kCounterValue = 4 };
constexpr std::int32_t kUnitBytes = 3;

// Perfetto's viewer holds a trace in a browser's memory.
constexpr std::uint64_t kMostPoints = 1'000'000;
constexpr std::size_t kStackFrames = 12;
// Linux has no pid from here up.
constexpr int kFirstMadeUpPid = 1 << 22;

struct Levels {
  std::vector<Level> points;
  std::vector<Gap> gaps;
};

class Arguments {
 public:
  Arguments& add(const char* name, const std::string& text) {
    if (!text.empty()) named(name).add_string(kText, printable(text));
    return *this;
  }
  Arguments& add(const char* name, std::optional<std::uint64_t> number) {
    if (number) named(name).add_uint64(kNumber, *number);
    return *this;
  }
  Arguments& add(const char* name, const std::optional<Figure>& figure) {
    return add(name, Range::of(figure).stated);
  }
  Arguments& add(const Stack& stack) {
    std::vector<std::string> lines;
    for (const Frame* frame : telling_frames(stack, kStackFrames))
      lines.push_back(line_name(*frame));
    return add("stack", joined(lines, " < "));
  }

  std::vector<std::string> messages;

 private:
  Writer named(const char* name) {
    Writer argument(messages.emplace_back());
    argument.add_string(kArgumentName, name);
    return argument;
  }
};

class PerfettoExporter : public Exporter {
 public:
  PerfettoExporter(std::ostream& out, const Verdict& verdict) : out_(out), verdict_(verdict) {}

  void add(const PlayedProcess& played) override {
    const Process& process = played.whole;
    std::vector<Levels> levels(process.pools.size());
    std::ranges::transform(process.pools, levels.begin(), [&](const Pool& pool) {
      Levels own;
      own.gaps = play_levels(pool, played.events, kMostPoints / verdict_.run->processes.size(),
                             [&](const Level& level) { own.points.push_back(level); });
      return own;
    });
    played.await_turn();
    add_process(played.judged);
    for (std::size_t i = 0; i < levels.size(); ++i) add_pool(process.pools[i], levels[i]);
    for (const Device& device : process.devices) {
      Counter free(*this, device_text(device.ordinal) + " free");
      for (const DeviceSample& sample : device.samples) {
        if (sample.time) free.set(*sample.time, Range::of(sample.free).stated);
      }
    }
    Counter resident(*this, "host resident");
    for (const HostSample& sample : process.host_samples)
      resident.set(sample.time, sample.resident);
    add_failures(played.judged);
  }

  void finish(std::span<const std::string> notes) override {
    process_ = 0;
    const Track track = notes.empty() ? 0 : add_track("notes");
    for (const std::string& note : notes) {
      add_event(verdict_.run->started.value_or(Time()), track, kInstant, note);
    }
    out_ << pending_;
  }

 private:
  // A track that appears with its first value, and is told of changes only.
  class Counter {
   public:
    Counter(PerfettoExporter& trace, std::string name, std::string axis = "")
        : trace_(trace), name_(std::move(name)), axis_(std::move(axis)) {}

    void set(Time time, std::optional<Bytes> bytes) {
      if (!bytes || bytes == last_) return;
      if (!last_) track_ = trace_.add_track(name_, &axis_);
      last_ = bytes;
      trace_.add_packet(time, kEvent, [&](Writer& event) {
        event.add_enum(kType, kCounterValue);
        event.add_uint64(kTrack, track_);
        event.add_uint64(kValue, *bytes);
      });
    }

   private:
    PerfettoExporter& trace_;
    std::string name_;
    std::string axis_;  // the same for tracks that share a scale
    Track track_ = 0;
    std::optional<Bytes> last_;
  };

  void add_process(const Process& process) {
    process_ = ++tracks_;
    // Perfetto takes two processes with one pid for one, and each container has its pid 1.
    const bool is_own =
        process.pid > 0 && process.pid < kFirstMadeUpPid && pids_.insert(*process.pid).second;
    const std::string name =
        process_text(process) + (process.host.empty() ? "" : " on " + process.host);
    add_packet({}, kDescriptor, [&](Writer& track) {
      track.add_uint64(kId, process_);
      Writer fields(track, kProcess);
      fields.add_int32(kPid, is_own ? *process.pid : next_pid_++);
      fields.add_string(kProcessName, printable(name));
    });
  }

  void add_pool(const Pool& pool, const Levels& levels) {
    const std::string name = pool_text(pool.identity);
    const std::string axis = name + " " + std::to_string(process_);
    Counter in_use(*this, name + " in use", axis);
    Counter reserved(*this, name + " reserved", axis);
    Counter limit(*this, name + " limit", axis);
    for (const Level& level : levels.points) {
      in_use.set(level.time, level.in_use);
      if (is_framework(pool.identity)) reserved.set(level.time, level.reserved);
      limit.set(level.time, pool.limit);
    }
    const Track track = levels.gaps.empty() ? 0 : add_track(name + " wrapped");
    for (const Gap& gap : levels.gaps) {
      add_event(gap.from, track, kSliceBegin, "events not kept: only the most in use is known");
      add_event(gap.to, track, kSliceEnd, "");
    }
  }

  void add_failures(const Process& process) {
    Track track = 0;
    // In a log without times, a line stands for a millisecond after the last time that is known.
    Time known = verdict_.run->started.value_or(Time());
    const auto add = [&](std::optional<Time> time, std::optional<LineNumber> line,
                         const std::string& name, Arguments& arguments) {
      if (track == 0) track = add_track("failures");
      known = time.value_or(known);
      arguments.add("log_line", number_of(line));
      add_event(time.value_or(known + std::chrono::milliseconds(number_of(line).value_or(0))),
                track, kInstant, name, arguments);
    };
    for (const Refusal& refusal : verdict_.refusals) {
      if (refusal.process != &process) continue;
      const Failure& failure = *refusal.failure;
      const Site& site = site_of(failure.site);
      const bool is_decisive = verdict_.failure && verdict_.failure->refusal.failure == &failure;
      Arguments arguments;
      arguments.add("number", refusal.number)
          .add("outcome", name_of(refusal.outcome))
          .add("cause", is_decisive ? name_of(verdict_.failure->cause) : "")
          .add("pool", failure.pool.name)
          .add("requested_bytes", failure.requested)
          .add("in_use_bytes", failure.figures.in_use)
          .add("largest_free_bytes", failure.figures.largest_free)
          .add("limit_bytes", failure.figures.limit)
          .add("op", site.op)
          .add("tensor", tensor_text(site))
          .add(site.stack);
      add(failure.time, failure.line,
          std::string(name_of(refusal.outcome)) + ": " + pool_text(failure.pool) + " refused " +
              request_text(failure),
          arguments);
    }
    if (const auto& crash = process.crash) {
      add(crash->time ? crash->time : process.last_seen, crash->line, signal_text(crash->signal),
          Arguments().add(crash->stack));
    }
    if (verdict_.kill && verdict_.kill->victim == &process) {
      add(process.last_seen, {}, "killed for host memory",
          Arguments().add("evidence", verdict_.kill->evidence));
    }
  }

  // With an axis, it is a counter of bytes.
  Track add_track(const std::string& name, const std::string* axis = nullptr) {
    add_packet({}, kDescriptor, [&](Writer& track) {
      track.add_uint64(kId, ++tracks_);
      if (process_ != 0) track.add_uint64(kParent, process_);
      track.add_string(kTrackName, printable(name));
      if (axis == nullptr) return;
      Writer counter(track, kCounter);
      counter.add_enum(kUnit, kUnitBytes);
      if (!axis->empty()) counter.add_string(kAxis, printable(*axis));
    });
    return tracks_;
  }

  void add_event(Time time, Track track, EventType type, const std::string& name,
                 const Arguments& arguments = {}) {
    add_packet(time, kEvent, [&](Writer& event) {
      event.add_enum(kType, type);
      event.add_uint64(kTrack, track);
      if (!name.empty()) event.add_string(kName, printable(name));
      for (const std::string& argument : arguments.messages) event.add_message(kArgument, argument);
    });
  }

  template <class Fill>
  void add_packet(std::optional<Time> time, PacketField field, const Fill& fill) {
    if (pending_.size() > 64 * kKiB) out_ << std::exchange(pending_, "");
    Writer trace(pending_);
    Writer packet(trace, kPacket);
    if (time) packet.add_uint64(kTime, std::uint64_t{1000} * time->time_since_epoch().count());
    packet.add_uint32(kSequenceId, 1);
    Writer content(packet, field);
    fill(content);
  }

  std::ostream& out_;
  const Verdict& verdict_;
  std::string pending_;
  Track tracks_ = 0;
  Track process_ = 0;  // that new tracks belong to
  std::set<int> pids_;
  int next_pid_ = kFirstMadeUpPid;
};

}  // namespace

std::unique_ptr<Exporter> perfetto_exporter(std::ostream& out, const Verdict& verdict) {
  return std::make_unique<PerfettoExporter>(out, verdict);
}

}  // namespace oomtape
