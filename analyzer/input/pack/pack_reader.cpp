#include "analyzer/input/pack/pack_reader.h"

#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>

#include "analyzer/input/input_error.h"
#include "analyzer/input/pack/pack_format.h"
#include "analyzer/input/tape/segment_replay.h"

namespace oomtape {
namespace {

constexpr Bytes kLargestEntry = 256 * kMiB;
constexpr Bytes kLikelyRatio = 64;  // of compression, at most
constexpr std::size_t kMostInlined = 256;

std::optional<std::string_view> take_frame(std::string_view& rest) {
  const std::size_t size = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
  if (ZSTD_isError(size) != 0) return {};
  const std::string_view frame = rest.substr(0, size);
  rest.remove_prefix(size);
  return frame;
}

// It grows with what really comes out, whatever size the frame claims.
std::optional<std::string> decompress(std::string_view frame, Bytes most) {
  const Bytes claimed = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (claimed > most) return {};
  const std::size_t stride = std::clamp<Bytes>(claimed, 1, kLikelyRatio * frame.size());
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  ZSTD_inBuffer in{frame.data(), frame.size(), 0};
  std::string bytes;
  for (std::size_t more = 1; more != 0;) {
    const std::size_t done = bytes.size();
    bytes.resize(done + stride);
    ZSTD_outBuffer out{bytes.data(), bytes.size(), done};
    more = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(more) != 0 || out.pos > most) return {};
    bytes.resize(out.pos);
  }
  return bytes;
}

void remember(const pack::Module& module, Symbolizer& symbolizer) {
  const ModuleFile file{module.path(), module.build_id(), module.file_size()};
  for (const pack::Call& call : module.calls()) {
    Frames frames;
    for (const pack::Place& place : call.places()) {
      const auto line = static_cast<int>(place.line());
      frames.push_back({.function = place.function(),
                        .file = place.file(),
                        .line = line > 0 ? std::optional(line) : std::nullopt,
                        .inlined = true});
      if (frames.size() == kMostInlined) break;
    }
    if (frames.empty()) continue;
    frames.back().inlined = false;
    symbolizer.remember(file, call.offset(), std::move(frames));
  }
}

}  // namespace

TapeCopy PackedTape::unpack(const std::string& name) const {
  std::optional<std::string> bytes = decompress(frame, kLargestTape);
  if (!bytes) throw InputError(name, "this tape is damaged, or larger than 16 GiB");
  const Time time(Duration(std::min(facts.time(), kLatestTapeTime)));
  return {std::move(*bytes), {time, facts.running(), facts.remote()}};
}

bool is_pack(std::string_view start) {
  const PackMark mark;
  return start.size() >= sizeof mark &&
         std::memcmp(start.data(), &mark, offsetof(PackMark, version)) == 0;
}

Pack read_pack(std::string_view file, const std::string& name, Symbolizer* symbolizer) {
  Pack pack;
  // Packs that were joined with cat are one pack.
  while (is_pack(file)) {
    PackMark mark;
    std::memcpy(&mark, file.data(), sizeof mark);
    if (mark.version > kPackVersion) {
      throw InputError(name, fmt::format("this pack has format version {}, and this oomtape reads "
                                         "up to {}. Use a newer oomtape",
                                         mark.version, kPackVersion));
    }
    file.remove_prefix(sizeof mark);
    for (pack.whole = false; !pack.whole;) {
      const auto frame = take_frame(file);
      const auto bytes = frame ? decompress(*frame, kLargestEntry) : std::nullopt;
      pack::Entry entry;
      if (!bytes || !entry.ParseFromString(*bytes)) return pack;
      for (const pack::Module& module : entry.modules()) {
        if (symbolizer != nullptr) remember(module, *symbolizer);
      }
      pack.records.insert(pack.records.end(), entry.records().begin(), entry.records().end());
      if (entry.has_tape()) {
        const auto tape = take_frame(file);
        if (!tape) return pack;
        pack.tapes.push_back({entry.tape(), *tape});
      }
      pack.whole = entry.last();
    }
  }
  pack.whole = pack.whole && file.empty();
  return pack;
}

}  // namespace oomtape
