// The refusals of one process. A log tells of each several times over: in the allocator's warning,
// its dump, the kernel's status and every copy of the exception. Here they become one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/input/log/bfc_dump.h"
#include "analyzer/model/failure.h"

namespace oomtape::logs {

struct Refusal {
  Failure failure;
  Site site;  // without its stack
  Frames raised_at;
  // For a tensor whose type is not given, or not yet.
  std::optional<std::uint64_t> elements;
  // Where the graph's op was created, which stands in for a missing traceback.
  Frames defined_at;
  std::shared_ptr<BfcDump> dump;
  std::size_t dump_writer = 0;

  // Two warnings of the allocator are two refusals, unless one quotes the other.
  bool by_allocator = false;
  bool by_error = false;
  bool raised = false;    // a traceback ends in it
  bool uncaught = false;  // and that ended the process
  std::string stamp;      // the allocator's line, if it has a timestamp that makes it unique
  int steps_since = 0;    // lines that showed the job at work since it was last mentioned

  [[nodiscard]] bool harmless() const { return failure.dispensable || failure.for_region_of; }
  // All that is known of it is some lines from within a dump.
  [[nodiscard]] bool scrap() const {
    return dump && !dump->finished() && !by_allocator && !by_error && !failure.requested;
  }
  [[nodiscard]] bool breaks_off() const { return dump && dump->begun() && !dump->finished(); }
  [[nodiscard]] bool outlived() const { return failure.sequel.progress_line.has_value(); }
};

// The size of a tensor's element; nothing for a type such as string.
std::optional<Bytes> element_size(const std::string& dtype);

// Of `count` elements of `size`; nothing if that is too large to be meant.
std::optional<Bytes> product(std::uint64_t count, Bytes size);

class Refusals {
 public:
  // The recent refusal that `mention` tells of again, if any.
  [[nodiscard]] Refusal* repeated_by(const Refusal& mention);
  // Adds to `known` whatever only `mention` says.
  void merge(Refusal& known, Refusal mention);
  // Past a few dozen, those that matter least are only counted.
  Refusal& add(Refusal refusal);

  // Whether `echo` is an error that says no more than one of these does.
  [[nodiscard]] bool is_echoed_by(const Refusal& echo) const;
  void drop_echoes_of(const Refusals& others);

  // The one last mentioned, which the next lines may say more about.
  [[nodiscard]] Refusal* current() { return all_.empty() ? nullptr : &all_[current_]; }
  [[nodiscard]] std::vector<Refusal>& all() { return all_; }
  [[nodiscard]] std::uint64_t left_out() const { return left_out_; }

 private:
  void leave_one_out();

  std::vector<Refusal> all_;  // oldest first
  std::size_t current_ = 0;
  std::uint64_t left_out_ = 0;
};

}  // namespace oomtape::logs
