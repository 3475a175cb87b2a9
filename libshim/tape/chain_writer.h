#pragma once

#include <atomic>
#include <cstdint>

#include "libshim/tape/message.h"
#include "libshim/tape/ring.h"

namespace oomtape::shim {

// Appends to one chain. The caller locks. Once the tape has stopped, nothing more is written.
class ChainWriter {
 public:
  ChainWriter() = default;
  ChainWriter(Ring& ring, layout::ChainKind kind, Series* series = nullptr)
      : ring_(&ring), chain_(ring.open(kind, series)) {}

  // Commits fields of Records.
  bool append(const Message& records);

  // Whether the current block can take `size` more bytes of this field of Block.
  [[nodiscard]] bool has_room(unsigned field, std::size_t size) const {
    return field_ == field && length_ + size <= layout::kPayloadSize;
  }
  // Moves to a new block, and takes up to `batch` from the ring if the chain has none to spare.
  bool next_block(unsigned field, std::uint32_t batch = 1);

  // Write from `cursor`, within the room that there is, then commit up to the end.
  [[nodiscard]] char* cursor() const { return &block_->payload[length_]; }
  void commit(const char* end) {
    length_ = static_cast<std::uint32_t>(end - block_->payload.data());
    // Pairs with the reader's load: the bytes are there before the length that covers them.
    std::atomic_ref(block_->header.commit)
        .store(layout::commit_word(field_, length_), std::memory_order_release);
  }

  [[nodiscard]] Chain* chain() const { return chain_; }
  [[nodiscard]] std::uint32_t blocks_used() const {
    return chain_ != nullptr ? chain_->used.load(std::memory_order_relaxed) : 0;
  }

 private:
  unsigned field_ = 0;
  std::uint32_t length_ = 0;
  layout::Block* block_ = nullptr;  // the link's
  Ring* ring_ = nullptr;
  Chain* chain_ = nullptr;
  BlockLink* link_ = nullptr;
};

}  // namespace oomtape::shim
