// A tape's bytes, sorted into chains. It trusts none of them.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/layout.h"
#include "proto/tape.pb.h"

namespace oomtape {

bool is_tape(std::string_view start);

// A copy of a tape that is being written, in which each block is whole or blank. It takes an
// instant, where a busy job could wrap a small ring during a whole reading.
std::string snapshot(std::string_view live);

// The blocks of one chain, from its first up to the first that is missing.
struct TapeChain {
  std::uint64_t id = 0;
  layout::ChainKind kind{};
  std::uint16_t pool = 0;
  std::uint64_t sequence = 0;  // of its first block
  std::vector<std::string_view> blocks;
};

struct LoadedBlock {
  std::uint64_t sequence = 0;
  tape::Block content;
};

class TapeImage {
 public:
  // `pieces` are the file, or its extents in order, and outlive this. Throws InputError.
  TapeImage(const std::vector<std::string_view>& pieces, const std::string& name);

  // The header alone, without looking at the rest.
  static tape::Header read_header(std::string_view start, const std::string& name);

  [[nodiscard]] const tape::Header& header() const { return header_; }
  [[nodiscard]] const std::optional<layout::Status>& status() const { return status_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  // Oldest first.
  [[nodiscard]] std::vector<const TapeChain*> chains(layout::ChainKind kind) const;

  // False if the block is damaged.
  bool load(const TapeChain& chain, std::size_t index, LoadedBlock& into);
  // Of the blocks up to the first that cannot be loaded.
  tape::Records records(const TapeChain& chain);
  tape::Records catalog();

  // Whether some block could not be loaded, or did not make sense.
  std::atomic<bool> flawed = false;

 private:
  tape::Header header_;
  std::optional<layout::Status> status_;
  std::uint64_t size_ = 0;
  std::map<std::uint64_t, TapeChain> chains_;
};

}  // namespace oomtape
