#include "analyzer/input/tape/segment_replay.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

namespace oomtape {
namespace {

constexpr std::size_t kLeastListing = 7;  // bytes, for a live chunk

std::int64_t unzigzag(std::uint64_t value) {
  return google::protobuf::internal::WireFormatLite::ZigZagDecode64(value);
}

}  // namespace

std::optional<SegmentReplay> SegmentReplay::start(TapeImage& image, const TapeChain& chain) {
  LoadedBlock first;
  SegmentReplay replay(image, chain);
  if (!image.load(chain, 0, first) || !first.content.records().has_checkpoint() ||
      !replay.restore(first.content.records().checkpoint())) {
    return {};
  }
  return replay;
}

[[gnu::flatten]] bool SegmentReplay::restore(const tape::Checkpoint& checkpoint) {
  const auto intervals = static_cast<std::size_t>(checkpoint.intervals_size() / 3);
  if (checkpoint.time() > kLatestTapeTime || checkpoint.interval_width() == 0 ||
      checkpoint.interval_width() > kLatestTapeTime || intervals == 0 ||
      intervals > layout::Timeline::kCapacity) {
    return fail();
  }
  state_.sequence = checkpoint.sequence();
  state_.time = checkpoint.time();
  state_.allocations = checkpoint.allocations();
  state_.peak_in_use = checkpoint.peak_in_use();
  state_.peak_sequence = checkpoint.peak_sequence();
  state_.last_allocation_time = checkpoint.last_allocation_time();
  if (checkpoint.has_last_step()) state_.last_step = checkpoint.last_step();
  state_.timeline.width = checkpoint.interval_width();
  state_.timeline.count = intervals;
  const std::uint64_t* values = checkpoint.intervals().data();
  for (std::size_t i = 0; i < intervals; ++i, values += 3) {
    state_.timeline.intervals[i] = {values[0], values[1], values[2]};
  }
  std::vector<LiveChunk> chunks;
  chunks.reserve(std::min<std::uint64_t>(
      checkpoint.live_count(), chain_->blocks.size() * layout::kBlockSize / kLeastListing));
  listed_ = &chunks;
  std::uint64_t listed = checkpoint.live_count() + checkpoint.region_count();
  while (listed > 0 && play(state_.time)) --listed;
  listed_ = nullptr;
  if (state_.live.size() != 0) return fail();
  return listed == 0 && (state_.live.assign(std::move(chunks)) || fail());
}

[[gnu::flatten]] bool SegmentReplay::step(std::uint64_t until) {
  const std::uint64_t in_use = state_.in_use;
  const std::uint64_t reserved = state_.reserved;
  change_.ordinal.reset();
  change_.live = nullptr;
  change_.incident.reset();
  if (!play(until)) return false;
  ++state_.sequence;
  state_.timeline.advance(state_.time, in_use, reserved);
  state_.timeline.note(state_.in_use, state_.reserved);
  if (state_.in_use > state_.peak_in_use) {
    state_.peak_in_use = state_.in_use;
    state_.peak_sequence = state_.sequence;
  }
  return true;
}

bool SegmentReplay::play(std::uint64_t until) {
  while (!failed_ && (position_ < block_.content.words_size() || load_block())) {
    const std::uint64_t head = word();
    const std::uint64_t op = head & ((1 << layout::kOpBits) - 1);
    const std::uint64_t value = head >> layout::kOpBits;
    if (set_context(op, value)) continue;
    const std::uint64_t time = state_.time + value;
    if (time > kLatestTapeTime) return fail();
    if (time > until) {
      --position_;
      return false;
    }
    state_.time = time;
    return apply(op) && !failed_ ? true : fail();
  }
  return false;
}

// No event crosses from one block to the next.
[[gnu::noinline]] bool SegmentReplay::load_block() {
  while (position_ == block_.content.words_size()) {
    if (next_block_ == chain_->blocks.size()) return false;
    // A block that never reached the disk whole leaves the count short.
    if (!image_->load(*chain_, next_block_++, block_) || block_.sequence != state_.sequence) {
      return fail();
    }
    position_ = 0;
  }
  return true;
}

std::uint64_t SegmentReplay::word() {
  if (position_ < block_.content.words_size()) return block_.content.words().data()[position_++];
  fail();
  return 0;
}

bool SegmentReplay::set_context(std::uint64_t op, std::uint64_t value) {
  switch (op) {
    case tape::OP_THREAD:
      thread_ += static_cast<std::uint64_t>(unzigzag(value));
      return true;
    case tape::OP_STEP:
      step_ = value != 0 ? std::optional(unzigzag(word())) : std::nullopt;
      return true;
    case tape::OP_STREAM:
      word();
      return true;
    case tape::OP_KIND:
      kind_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(value, UINT32_MAX));
      return true;
    default:
      return false;
  }
}

bool SegmentReplay::apply(std::uint64_t op) {
  switch (op) {
    case tape::OP_ALLOCATE:
      return allocate();
    case tape::OP_LIVE:
      return list();
    case tape::OP_FREE:
    case tape::OP_FREE_AT: {
      const std::uint64_t ordinal = state_.allocations - word();
      if (op == tape::OP_FREE_AT) word();
      const std::optional<std::uint64_t> size = state_.live.remove(ordinal);
      if (!size) return false;
      state_.in_use -= *size;
      change_.ordinal = ordinal;
      return true;
    }
    default:
      return apply_incident(op);
  }
}

[[gnu::noinline]] bool SegmentReplay::apply_incident(std::uint64_t op) {
  switch (op) {
    case tape::OP_ADD_REGION: {
      const std::uint64_t address = word();
      const std::uint64_t size = word();
      state_.reserved += size;
      change_.incident = {.kind = Incident::Kind::kRegionAdded, .address = address, .size = size};
      return state_.regions.try_emplace(address, size).second;
    }
    case tape::OP_REMOVE_REGION: {
      const auto region = state_.regions.extract(word());
      if (!region) return false;
      state_.reserved -= region.mapped();
      change_.incident = {
          .kind = Incident::Kind::kRegionRemoved, .address = region.key(), .size = region.mapped()};
      return true;
    }
    case tape::OP_REFUSE: {
      const std::uint64_t requested = word();
      const std::uint64_t site = word();
      state_.last_refused = {word(), state_.sequence + 1, state_.time, requested, site, thread_};
      change_.incident = {.kind = Incident::Kind::kRefusal, .size = requested};
      return true;
    }
    default:
      return false;
  }
}

// A chunk is read where it stays: to copy what has just been stored stalls the processor.
void SegmentReplay::read_chunk(LiveChunk& into) {
  address_ += static_cast<std::uint64_t>(unzigzag(word()));
  into.address = layout::restore_address(address_);
  into.requested = word();
  into.size = into.requested + word();
  into.site = word();
  into.born = state_.time;
  into.step = step_;
  into.kind = kind_;
}

bool SegmentReplay::allocate() {
  state_.last_allocation_time = state_.time;
  if (step_) state_.last_step = step_;
  LiveChunk* live = state_.live.add(state_.allocations++);
  if (live == nullptr) return false;
  read_chunk(*live);
  return keep(*live);
}

bool SegmentReplay::list() {
  LiveChunk relisted;
  LiveChunk& read = listed_ != nullptr ? listed_->emplace_back() : relisted;
  read_chunk(read);
  read.ordinal = state_.allocations - word();
  read.born -= std::min(word(), read.born);
  if (listed_ != nullptr) {
    state_.in_use += read.size;
    return true;
  }
  LiveChunk* live = state_.live.add(read.ordinal);
  return live != nullptr && keep(*live = read);
}

bool SegmentReplay::keep(const LiveChunk& live) {
  if (failed_) {
    state_.live.remove(live.ordinal);
    return false;
  }
  change_.ordinal = live.ordinal;
  change_.live = &live;
  state_.in_use += live.size;
  return true;
}

bool SegmentReplay::fail() {
  failed_ = true;
  image_->flawed = true;
  return false;
}

}  // namespace oomtape
