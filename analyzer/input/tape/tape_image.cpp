#include "analyzer/input/tape/tape_image.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "analyzer/input/input_error.h"

namespace oomtape {
namespace {

template <class T>
T look_at(std::string_view bytes, std::size_t offset = 0) {
  T value{};
  if (bytes.size() >= offset + sizeof value) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

constexpr std::size_t kCommitOffset = offsetof(layout::BlockHeader, commit);

bool merge_block(std::string_view block, tape::Block& into) {
  const auto header = look_at<layout::BlockHeader>(block);
  const std::size_t size = sizeof header.commit + layout::committed_length(header.commit);
  return kCommitOffset + size <= block.size() &&
         into.MergeFromString(std::string(block.substr(kCommitOffset, size)));
}

// Each load pairs with a release store in the shim's ChainWriter or Ring.
void copy_block(const layout::Block& live, char* copy) {
  const auto chain = __atomic_load_n(&live.header.chain, __ATOMIC_ACQUIRE);
  const auto commit = __atomic_load_n(&live.header.commit, __ATOMIC_ACQUIRE);
  std::memcpy(copy, &live, sizeof live);
  std::memcpy(copy + kCommitOffset, &commit, sizeof commit);
  std::atomic_thread_fence(std::memory_order_acquire);
  const auto kept = __atomic_load_n(&live.header.chain, __ATOMIC_ACQUIRE) == chain ? chain : 0;
  std::memcpy(copy, &kept, sizeof kept);
}

}  // namespace

bool is_tape(std::string_view start) {
  return look_at<std::uint64_t>(start) == layout::kExtentMagic;
}

std::string snapshot(std::string_view live) {
  const auto* blocks = reinterpret_cast<const layout::Block*>(live.data());
  const std::size_t count = live.size() / layout::kBlockSize;
  std::string copy(count * layout::kBlockSize, '\0');
  const auto is_stale = [&](std::size_t i) {
    const auto copied = look_at<layout::BlockHeader>(copy, i * layout::kBlockSize);
    return copied.chain != blocks[i].header.chain || copied.commit != blocks[i].header.commit;
  };
  // The later passes copy little, so the result is close to one instant.
  for (int pass = 0; pass < 3; ++pass) {
    for (std::size_t i = 0; i < count; ++i) {
      if (is_stale(i)) copy_block(blocks[i], &copy[i * layout::kBlockSize]);
    }
  }
  return copy;
}

tape::Header TapeImage::read_header(std::string_view start, const std::string& name) {
  if (!is_tape(start)) throw InputError(name, "this is not a tape");
  const auto extent = look_at<layout::ExtentHeader>(start);
  if (start.size() < sizeof extent + extent.header_size) {
    throw InputError(name, "this tape is truncated within its header, and nothing can be read");
  }
  if (extent.format_version > layout::kFormatVersion) {
    throw InputError(name, fmt::format("this tape has format version {}, and this oomtape reads up "
                                       "to {}. Use a newer oomtape",
                                       extent.format_version, layout::kFormatVersion));
  }
  tape::Header header;
  if (extent.offset != 0 || extent.header_size > layout::kBlockSize ||
      !header.ParseFromArray(start.data() + sizeof extent, static_cast<int>(extent.header_size))) {
    throw InputError(name, "this tape's header is damaged");
  }
  return header;
}

TapeImage::TapeImage(const std::vector<std::string_view>& pieces, const std::string& name)
    : header_(read_header(pieces.at(0), name)) {
  struct Found {
    layout::BlockHeader header;
    std::string_view block;
  };
  std::vector<Found> found;
  for (const std::string_view piece : pieces) {
    size_ += piece.size();
    for (std::size_t offset = 0; offset < piece.size(); offset += layout::kBlockSize) {
      const std::string_view block = piece.substr(offset, layout::kBlockSize);
      const auto first_word = look_at<std::uint64_t>(block);
      if (first_word == layout::kStatusMagic && block.size() >= sizeof(layout::Status)) {
        status_ = look_at<layout::Status>(block);
      } else if (first_word != 0 && first_word != layout::kExtentMagic) {
        const auto header = look_at<layout::BlockHeader>(block);
        if (header.chain == first_word) found.push_back({header, block});
      }
    }
  }
  std::ranges::sort(found, [](const Found& a, const Found& b) {
    return std::tie(a.header.chain, a.header.index) < std::tie(b.header.chain, b.header.index);
  });
  for (const auto& [header, block] : found) {
    if (header.index == 0) {
      chains_.try_emplace(header.chain,
                          TapeChain{header.chain, header.kind, header.pool, header.sequence});
    }
    const auto chain = chains_.find(header.chain);
    if (chain != chains_.end() && chain->second.blocks.size() == header.index) {
      chain->second.blocks.push_back(block);
    } else {
      flawed = true;
    }
  }
}

std::vector<const TapeChain*> TapeImage::chains(layout::ChainKind kind) const {
  std::vector<const TapeChain*> result;
  for (const auto& [id, chain] : chains_) {
    if (chain.kind == kind) result.push_back(&chain);
  }
  return result;
}

bool TapeImage::load(const TapeChain& chain, std::size_t index, LoadedBlock& into) {
  const std::string_view block = chain.blocks.at(index);
  into.sequence = look_at<layout::BlockHeader>(block).sequence;
  into.content.Clear();
  const bool whole = merge_block(block, into.content);
  if (!whole) flawed = true;
  return whole;
}

tape::Records TapeImage::records(const TapeChain& chain) {
  tape::Block merged;
  const auto merge = [&](std::string_view block) { return merge_block(block, merged); };
  if (const auto bad = std::ranges::find_if_not(chain.blocks, merge); bad != chain.blocks.end()) {
    flawed = true;
    // Again, without the part of that block which did parse.
    merged.Clear();
    std::for_each(chain.blocks.begin(), bad, merge);
  }
  return std::move(*merged.mutable_records());
}

tape::Records TapeImage::catalog() {
  const auto catalogs = chains(layout::ChainKind::kCatalog);
  return catalogs.empty() ? tape::Records() : records(*catalogs[0]);
}

}  // namespace oomtape
