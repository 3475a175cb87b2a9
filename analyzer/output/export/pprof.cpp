// The schema is profile.proto of github.com/google/pprof.
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <array>
#include <map>
#include <ostream>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "analyzer/analysis/explanation.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/profile.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/output/export/exporter.h"
#include "analyzer/output/terminal.h"

namespace oomtape {
namespace {

using Writer = protozero::pbf_writer;

// The fields of each message.
enum ProfileField : std::uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kComment = 13,
  kDefaultSampleType = 14,
};
enum ValueTypeField : std::uint32_t { kType = 1, kUnit = 2 };
enum SampleField : std::uint32_t { kLocationIds = 1, kValues = 2, kLabel = 3 };
enum LabelField : std::uint32_t { kKey = 1, kText = 2 };
enum MappingField : std::uint32_t { kMappingId = 1, kHasFunctions = 7 };
enum LocationField : std::uint32_t { kLocationId = 1, kInMapping = 2, kLine = 4 };
enum LineField : std::uint32_t { kOfFunction = 1, kLineNumber = 2 };
enum FunctionField : std::uint32_t { kFunctionId = 1, kName = 2, kFileName = 4 };

// By Measure. The last two are what Go calls them, so pprof's own options for them work.
constexpr std::array<const char*, kMeasures> kMeasureNames{"failure", "peak", "inuse", "alloc"};

// Protobuf lets fields come in any order, so each string and frame is written at its first use.
class PprofExporter : public Exporter {
 public:
  PprofExporter(std::ostream& out, const Verdict& verdict) : out_(out), verdict_(verdict) {
    intern("");
    for (const std::string measure : kMeasureNames) {
      add_pair(kSampleType, intern(measure + "_objects"), intern("count"));
      add_pair(kSampleType, intern(measure + "_space"), intern("bytes"));
    }
    // Or else pprof would look for a binary to take the names from.
    Writer mapping(profile_, kMapping);
    mapping.add_uint64(kMappingId, 1);
    mapping.add_bool(kHasFunctions, true);
  }

  void add(const PlayedProcess& played) override {
    const Process& process = played.judged;
    const bool failed = verdict_.failure && verdict_.failure->refusal.process == &process;
    const std::vector<PoolProfile> profile = profile_of(
        played.whole, failed ? verdict_.failure->refusal.failure : nullptr, played.events);
    played.await_turn();
    by_frame_.clear();
    for (const PoolProfile& pool : profile) {
      std::string labels;
      add_label(labels, "host", process.host);
      add_label(labels, "pid", text_of(process.pid));
      add_label(labels, "rank", text_of(process.rank));
      add_label(labels, "pool", pool.pool.name);
      add_label(labels, "memory", name_of(pool.pool.memory));
      add_label(labels, "device", text_of(pool.pool.device));
      for (const ProfileRow& row : pool.rows) add_sample(row, labels);
    }
    compress();
  }

  void finish(std::span<const std::string> notes) override {
    profile_.add_int64(kDefaultSampleType, intern(has_failure_ ? "failure_space" : "peak_space"));
    if (const auto& started = verdict_.run->started) {
      profile_.add_uint64(kTimeNanos, std::uint64_t{1000} * started->time_since_epoch().count());
    }
    profile_.add_int64(kComment, intern("Run " + verdict_.run->id + ": " + gist_of(verdict_)));
    for (const std::string& note : notes) profile_.add_int64(kComment, intern(note));
    compress();
    gzip_.Close();
    out_ << compressed_;
  }

 private:
  static std::string text_of(std::optional<int> number) {
    return number ? std::to_string(*number) : "";
  }

  static google::protobuf::io::GzipOutputStream::Options quickly() {
    google::protobuf::io::GzipOutputStream::Options options;
    options.compression_level = 1;
    return options;
  }

  void add_sample(const ProfileRow& row, const std::string& labels) {
    const Site& site = site_of(row.site);
    std::vector<std::uint64_t> stack;
    if (!site.op.empty()) stack.push_back(location(site.op));
    for (const Frame& frame : site.stack) {
      const auto [known, is_new] = by_frame_.try_emplace(&frame, 0);
      if (is_new && role_of(frame) != FrameRole::kNoise) {
        known->second =
            location(function_name(frame), frame.file.empty() ? frame.module : frame.file,
                     frame.line.value_or(0));
      }
      if (known->second != 0) stack.push_back(known->second);
    }
    if (stack.empty()) stack.push_back(location(row.name.empty() ? "(unknown)" : row.name));

    std::vector<std::uint64_t> values;
    for (const Amount& amount : row.amounts)
      values.insert(values.end(), {amount.count, amount.bytes});
    has_failure_ = has_failure_ || row.amounts[kAtFailure].bytes != 0;
    std::string sample = labels;
    add_label(sample, "tensor", tensor_text(site));
    Writer fields(sample);
    fields.add_packed_uint64(kLocationIds, stack.begin(), stack.end());
    fields.add_packed_uint64(kValues, values.begin(), values.end());
    profile_.add_message(kSample, sample);
  }

  void add_label(std::string& sample, const char* key, const std::string& text) {
    if (text.empty()) return;
    Writer fields(sample);
    Writer label(fields, kLabel);
    label.add_int64(kKey, intern(key));
    label.add_int64(kText, intern(text));
  }

  void add_pair(ProfileField field, std::int64_t type, std::int64_t unit) {
    Writer pair(profile_, field);
    pair.add_int64(kType, type);
    pair.add_int64(kUnit, unit);
  }

  std::uint64_t location(const std::string& function, const std::string& file = "", int line = 0) {
    const std::pair names{intern(function), intern(file)};
    const auto [named, is_new_function] = functions_.try_emplace(names, functions_.size() + 1);
    if (is_new_function) {
      Writer fields(profile_, kFunction);
      fields.add_uint64(kFunctionId, named->second);
      fields.add_int64(kName, names.first);
      fields.add_int64(kFileName, names.second);
    }
    const auto [placed, is_new] =
        locations_.try_emplace({named->second, line}, locations_.size() + 1);
    if (is_new) {
      Writer fields(profile_, kLocation);
      fields.add_uint64(kLocationId, placed->second);
      fields.add_uint64(kInMapping, 1);
      Writer place(fields, kLine);
      place.add_uint64(kOfFunction, named->second);
      place.add_int64(kLineNumber, line);
    }
    return placed->second;
  }

  std::int64_t intern(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) profile_.add_string(kStringTable, printable(text));
    return entry->second;
  }

  void compress() {
    google::protobuf::io::CodedOutputStream(&gzip_).WriteString(pending_);
    pending_.clear();
  }

  std::ostream& out_;
  const Verdict& verdict_;
  std::string pending_;
  Writer profile_{pending_};
  std::string compressed_;
  google::protobuf::io::StringOutputStream to_compressed_{&compressed_};
  google::protobuf::io::GzipOutputStream gzip_{&to_compressed_, quickly()};
  std::unordered_map<std::string, std::int64_t> strings_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> functions_;
  std::map<std::pair<std::uint64_t, int>, std::uint64_t> locations_;
  std::unordered_map<const Frame*, std::uint64_t> by_frame_;  // of this process; 0 for noise
  bool has_failure_ = false;
};

}  // namespace

std::unique_ptr<Exporter> pprof_exporter(std::ostream& out, const Verdict& verdict) {
  return std::make_unique<PprofExporter>(out, verdict);
}

}  // namespace oomtape
