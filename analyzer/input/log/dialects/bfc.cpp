// The BFC allocator of TensorFlow and XLA: its warnings and its dump, from 0.8 to 2.22.
#include <bit>
#include <chrono>
#include <utility>

#include "analyzer/input/log/rule.h"

namespace oomtape::logs {
namespace {

using Part = BfcDump::Part;

constexpr std::size_t kMostChunks = 2'000'000;
constexpr std::size_t kMostSizes = 65'536;
constexpr Bytes kLargestChunk = Bytes{1} << 48;

// A refusal that comes while the last one's dump is still being printed is another writer's.
void share_or_start_dump(ProcessLog& writer, Refusal& refusal) {
  for (const Refusal& other : writer.refusals.all()) {
    if (&other == &refusal || !other.dump || other.dump != writer.dump) continue;
    const Failure& first = other.failure;
    const Failure& second = refusal.failure;
    if (other.dump->finished() || !first.time || !second.time || !first.requested ||
        std::chrono::abs(*first.time - *second.time) > std::chrono::seconds(2)) {
      continue;
    }
    refusal.dump = other.dump;
    refusal.dump_writer = refusal.dump->writers++;
    if (!same_size(*first.requested, *second.requested)) refusal.dump->one_request = false;
    return;
  }
  refusal.dump = std::make_shared<BfcDump>();
}

void request_refused(Transcript& log, const Match& match) {
  static const Pattern precise_time(R"(\d\d:\d\d:\d+\.\d{6})");
  // The name ends its line, unless pasting has joined the message's next sentence to it.
  static const Pattern by_op(R"(requested by op ??(|\S.*?)\s*(?:$|\b(?:Current|If)(?: |$)))");
  const std::string_view rest = match.view(4);
  Refusal mention{.failure = {.pool = identify_bfc_pool(match.text(1)), .requested = match.size(2)},
                  .by_allocator = true};
  if (match.has(3)) {
    mention.failure.rounded = match.number(3);
    if (mention.failure.requested->precision != Precision::kExact) {
      mention.failure.requested = match.size(3);
    }
  }
  mention.failure.dispensable = rest.starts_with(" with freed_by") || rest.starts_with(". The c");
  const std::optional<Match> op = by_op.find(rest);
  if (op) mention.site.op = op->text(1);
  if (const auto time = precise_time.find(log.line().text)) {
    mention.stamp = time->text(0) + match.text(1) + match.text(2);
  }
  Refusal& refusal = log.refused(std::move(mention));
  ProcessLog& writer = log.writer();
  note_tensorflow_or_jax(log);
  if (refusal.failure.dispensable) return;

  Framework& framework = *writer.process.framework;
  if (framework.name == "tensorflow" && op) framework.major = 2;
  if (framework.name == "tensorflow" && !match.has(3) && rest.starts_with(". ")) {
    framework.major = 1;
  }
  if (!refusal.dump) {
    share_or_start_dump(writer, refusal);
  } else if (match.has(1)) {
    // It is being quoted again.
    refusal.dump->part = Part::kNone;
    refusal.dump->free_in_bin.clear();
  }
  writer.dump = refusal.dump;
}

void warning_continues(Transcript& log, const Match& /*match*/) { log.tolerate_last_refusal(); }

// The dump that the current line is in. Lines that follow none are a dump whose head was cut off.
BfcDump& dump_at(Transcript& log, Part part) {
  const std::shared_ptr<BfcDump>& open = log.writer().dump;
  const bool ended = open && open->finished() && open->part == Part::kStats;
  if (!open || ended) {
    Refusal mention{.failure = {.pool = {.allocator = Allocator::kBfc}},
                    .dump = std::make_shared<BfcDump>()};
    std::shared_ptr<BfcDump> dump = log.refused(std::move(mention)).dump;
    log.writer().dump = std::move(dump);
    note_tensorflow_or_jax(log);
  }
  log.writer().dump->part = part;
  return *log.writer().dump;
}

// The refusal that the open dump is about.
Refusal* dumped(Transcript& log) {
  for (Refusal& refusal : log.writer().refusals.all()) {
    if (refusal.dump == log.writer().dump) return &refusal;
  }
  return nullptr;
}

void dump_named(Transcript& log, const Match& match) {
  dump_at(log, Part::kBins);
  Refusal* refusal = dumped(log);
  if (refusal != nullptr && refusal->failure.pool.name.empty() && !may_be_cut(log, match, 1)) {
    refusal->failure.pool = identify_bfc_pool(match.text(1));
  }
}

void bin(Transcript& log, const Match& match) {
  const Bytes size = match.number(1);
  if (!std::has_single_bit(size) || size < 256 || size > 256 * kMiB) return;
  ListedBin listed{.size = size, .count = match.number(2), .bytes = match.size(4)};
  // The oldest dumps have one more figure, and count free chunks only.
  if (!match.has(5)) {
    listed.live_count = match.number(3);
    listed.live_bytes = match.size(6);
    listed.live_requested = match.size(7);
  }
  dump_at(log, Part::kBins).bins[size] = listed;
}

void bin_of_request(Transcript& log, const Match& match) {
  dump_at(log, Part::kBins);
  Refusal* refusal = dumped(log);
  if (refusal != nullptr && !refusal->failure.requested) refusal->failure.requested = match.size(1);
}

void free_in_bin(Transcript& log, const Match& match) {
  BfcDump& dump = dump_at(log, Part::kBins);
  if (dump.free_in_bin.size() < kMostSizes) dump.free_in_bin.push_back(match.size(1));
}

void region(Transcript& log, const Match& match) {
  if (may_be_cut(log, match, 1) || match.number(1) > kLargestChunk) return;
  dump_at(log, Part::kChunks).next_region = match.number(1);
}

void chunk(Transcript& log, const Match& match) {
  const Region span{match.address(2), match.number(3)};
  if (span.size == 0 || span.size % 256 != 0 || span.size > kLargestChunk ||
      span.address > Address{1} << 63 || may_be_cut(log, match, 3)) {
    return;
  }
  BfcDump& dump = dump_at(log, Part::kChunks);
  if (dump.live.size() + dump.free.size() >= kMostChunks) return;
  if (!dump.first_chunk_line) dump.first_chunk_line = log.line().number;
  if (dump.next_region) dump.regions.push_back({span.address, *dump.next_region});
  dump.next_region.reset();
  (match.view(1) == "Free" ? dump.free : dump.live).push_back(span);
}

void chunks_of_size(Transcript& log, const Match& match) {
  const std::optional<Bytes> total = product(match.number(1), match.number(2));
  BfcDump& dump = dump_at(log, Part::kSizes);
  if (!total || dump.live_sizes.size() >= kMostSizes) return;
  dump.live_sizes[match.number(2)] = {.name = "chunks of " + match.text(2) + " bytes",
                                      .size = {*total, Precision::kExact, log.line().number},
                                      .count = match.number(1)};
}

void live_total(Transcript& log, const Match& match) {
  dump_at(log, Part::kSizes).live_total = match.size(1);
}

void pool_totals(Transcript& log, const Match& match) {
  BfcDump& dump = dump_at(log, Part::kSizes);
  dump.reserved = match.size(1);
  dump.limit = match.size(2);
  // The next region's size doubles, from 1 or 2 MiB with growth and from the limit without.
  if (match.has(3) && !may_be_cut(log, match, 3) && !std::has_single_bit(dump.limit->bytes)) {
    dump.grows = std::has_single_bit(match.number(3));
  }
}

void pool_summary(Transcript& log, const Match& match) {
  BfcDump& dump = dump_at(log, Part::kSizes);
  dump.largest_free = match.size(1);
  dump.at_limit = match.has(2);
  dump.reserved = match.size(3);
  dump.limit = match.size(4);
}

void growth_hint(Transcript& log, const Match& match) {
  dump_at(log, Part::kSizes).grows = match.view(1) == "enabled";
}

void stats_limit(Transcript& log, const Match& match) {
  log.writer().stats_limit = match.size(1);
  log.writer().open(Block::kStats);
}

void stats_in_use(Transcript& log, const Match& match) {
  std::optional<Figure> limit = std::exchange(log.writer().stats_limit, std::nullopt);
  if (may_be_cut(log, match, 1) || (!limit && !log.writer().dump)) return;
  if (limit && limit->bytes == 0) limit.reset();  // the stream-ordered allocator has none
  // A reply that quotes the Stats tells of no other refusal.
  const std::shared_ptr<BfcDump>& last = log.writer().dump;
  if (last && last->finished() && last->stats.back().in_use->bytes == match.size(1).bytes) {
    last->part = Part::kStats;
    return;
  }
  BfcDump& dump = dump_at(log, Part::kStats);
  if (!dump.finished()) dump.stats.push_back({.limit = limit, .in_use = match.size(1)});
  log.writer().open(Block::kStats);
}

void stats_history(Transcript& log, const Match& match) {
  const std::shared_ptr<BfcDump>& dump = log.writer().dump;
  if (!dump || dump->stats.empty() || may_be_cut(log, match, 2)) return;
  const Figure value = match.size(2);
  if (value.precision != Precision::kExact) return;
  (match.view(1) == "MaxInUse" ? dump->stats.back().peak : dump->stats.back().allocations) =
      value.bytes;
}

constexpr const char* kChunkLine =
    R"((InUse|Chunk|Free) at (?:0x)?([[:xdigit:]]{1,16}) (?:next \d+ )?of size (\d+))";

}  // namespace

Dialect bfc_rules() {
  return {
      // The last two forms, and the next rule, are for a warning that was wrapped between words.
      {"trying to allocate",
       R"((?:(?:Allocator \(([^()]+)\) r|R)an out of memory |^(?:out )?(?:of )?memory |^))"
       R"(trying to allocate <size>(?: \(rounded to (\d+)\))?(.*))",
       request_refused},
      {"not a failure", "^(?:[Ta-z_=0. ]+ )?not a failure, but", warning_continues},
      {"BFCAllocator dump for", R"(BFCAllocator dump for (\S+))", dump_named},
      {"Total Chunks: ",
       R"(Bin \((\d+)\): ?Total Chunks: (\d+), Chunks in use: (\d+)\.? <size> allocated for )"
       R"(chunks\. (?:<size> client-requested for chunks\. )?<size> in use in bin\. <size> client)",
       bin},
      {"Chunk State", "Bin for <size> was .* Chunk State", bin_of_request},
      {"| Requested Size: ", R"((?:^|\] )Size: <size> \| Requested Size: [^|]* \| in_use: 0)",
       free_in_bin},
      {"Next region of size", R"(Next region of size (\d+))", region},
      {"InUse at ", kChunkLine, chunk},
      {"Chunk at ", kChunkLine, chunk},
      {"Free at ", kChunkLine, chunk},
      {"Free  at ", kChunkLine, chunk},
      {"Chunks of size", R"((?:^| )(\d+) Chunks of size (\d+) totalling)", chunks_of_size},
      {"Sum Total of in-use", "Sum Total of in-use chunks: <size>", live_total},
      {"memory_limit_: ",
       R"((?:total_region_allocated_bytes_|Total bytes in pool): (\d+) memory_limit_: (\d+) )"
       R"((?:.*curr_region_allocation_bytes_: (\d+))?)",
       pool_totals},
      {"Allocator memory summary",
       R"(largest free chunk\D*<size>, (unallocated bytes 0B, )?.*pool size <size>, pool limit <size>)",
       pool_summary},
      {"region growth hint", R"(\(growth (enabled|disabled)\))", growth_hint},
      {"Limit:", R"((?:^|Stats: |[\]|:] )Limit: ([\d.]+(?:[KMGT]i)?B?)(?:$| InUse))", stats_limit},
      {"InUse:", R"((?:^| )InUse: ([\d.]+(?:[KMGT]i)?B?)(?:$| Max))", stats_in_use},
      {Block::kStats, R"((?:^| )(MaxInUse|NumAllocs): (\d+)$)", stats_history},
  };
}

}  // namespace oomtape::logs
