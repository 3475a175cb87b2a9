#include "libshim/tape/chain_writer.h"

#include <algorithm>

#include "proto/wire.h"

namespace oomtape::shim {

bool ChainWriter::append(const Message& records) {
  const std::string_view bytes = records.view();
  if (!has_room(wire::Block::records, bytes.size()) && !next_block(wire::Block::records)) {
    return false;
  }
  commit(std::copy(bytes.begin(), bytes.end(), cursor()));
  return true;
}

bool ChainWriter::next_block(unsigned field, std::uint32_t batch) {
  const auto following = [&] { return link_ != nullptr ? link_->next : chain_->first; };
  if (chain_ == nullptr || (following() == nullptr && !ring_->extend(*chain_, batch))) {
    field_ = 0;
    return false;
  }
  link_ = following();
  block_ = link_->block;
  field_ = field;
  length_ = 0;

  layout::BlockHeader& header = block_->header;
  const Series* series = chain_->series;
  header.index = chain_->used++;
  header.kind = chain_->kind;
  header.pool = series != nullptr ? series->pool : 0;
  header.sequence = series != nullptr ? series->sequence.load(std::memory_order_relaxed) : 0;
  commit(cursor());
  // Pairs with the reader's first load of the id.
  std::atomic_ref(header.chain).store(chain_->id, std::memory_order_release);
  return true;
}

}  // namespace oomtape::shim
