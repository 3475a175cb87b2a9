// From a running Python frame to its id in the catalog, without decoding its line again.
//
// A code object's address is reused once it is freed, and nothing tells us when. So a hit is
// decided by a fingerprint of all that the answer depends on: both names, the first line, the
// instruction, and the line table up to that instruction. The interpreter's own hashes and version
// numbers stand in for those where it has them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "libshim/base/fingerprint.h"
#include "libshim/stacks/python/line_table.h"
#include "libshim/stacks/python/objects.h"
#include "libshim/tape/catalog.h"

namespace oomtape::shim {

// Thread-safe without a lock, and of a fixed size: a newer frame replaces an older one.
class FrameCache {
 public:
  explicit FrameCache(Catalog& catalog);

  // False if there was no memory for it.
  explicit operator bool() const { return sets_ != nullptr; }

  // Starts to fetch what `identify` will read, so that a stack's frames wait for memory together.
  template <PythonLayout L>
  [[gnu::always_inline]] void prepare(PythonFrame<L> frame) {
    const PythonCode<L> code = frame.code();
    __builtin_prefetch(&set_at(place_of(frame)));
    __builtin_prefetch(reinterpret_cast<void*>(code.file().address + L.text_hash));
    __builtin_prefetch(reinterpret_cast<void*>(code.name().address + L.text_hash));
    __builtin_prefetch(reinterpret_cast<void*>(code.line_table().address + L.bytes_hash));
  }

  // 0 if the catalog is full. The frame is the calling thread's, and runs a code object.
  template <PythonLayout L>
  [[gnu::always_inline]] PythonFrameId identify(PythonFrame<L> frame, bool entry) {
    const std::uint64_t place = place_of(frame);
    for (const Slot& slot : set_at(place).slots) {
      const Answer answer = slot.answer.load(std::memory_order_acquire);
      if (answer.tag() == tag_at(place) &&
          slot.check.load(std::memory_order_relaxed) == check_of(frame, entry, answer)) [[likely]] {
        return answer.id();
      }
    }
    return learn(frame, entry);
  }

 private:
  static constexpr int kSetBits = 13;

  // A tag, which saves fingerprinting for a set's other slots; how much of the line table the line
  // depends on; and the id.
  struct Answer {
    static constexpr std::uint64_t kMost = (1 << 24) - 1;

    static Answer of(std::uint16_t tag, std::size_t table_bytes, PythonFrameId id) {
      return {std::uint64_t{raw(id)} << 40 | table_bytes << 16 | tag};
    }
    [[nodiscard]] std::uint16_t tag() const { return static_cast<std::uint16_t>(bits); }
    [[nodiscard]] std::size_t table_bytes() const { return bits >> 16 & kMost; }
    [[nodiscard]] PythonFrameId id() const { return static_cast<PythonFrameId>(bits >> 40); }

    std::uint64_t bits;
  };
  // The check covers the answer, so a slot that is half written matches nothing.
  struct Slot {
    std::atomic<Answer> answer;
    std::atomic<std::uint64_t> check;
  };
  struct alignas(64) Set {
    std::array<Slot, 4> slots;
  };

  template <PythonLayout L>
  static std::uint64_t place_of(PythonFrame<L> frame) {
    return ((frame.code().address << 16) + frame.position()) * 0x9e37'79b9'7f4a'7c15;
  }
  static std::uint16_t tag_at(std::uint64_t place) { return place >> 32 | 1; }
  Set& set_at(std::uint64_t place) { return sets_[place >> (64 - kSetBits)]; }

  template <PythonLayout L>
  [[gnu::always_inline]] static std::uint64_t check_of(PythonFrame<L> frame, bool entry,
                                                       Answer answer) {
    const PythonCode<L> code = frame.code();
    const std::uint64_t file_hash = code.file().hash();
    const std::uint64_t name_hash = code.name().hash();
    const std::uint64_t table_hash = code.line_table().hash();
    const std::string_view table = code.line_table().bytes();
    Fingerprint print;
    print.add(code.address << 2 | (frame.is_generators() ? 2 : 0) | (entry ? 1 : 0),
              frame.position());
    print.add(std::uint64_t{code.version()} << 32 | static_cast<std::uint32_t>(code.first_line()),
              answer.bits);
    print.add(file_hash, name_hash);
    print.add(table_hash,
              (code.name().length() << 44) + (code.file().length() << 24) + table.size());
    // A version leaves only the code of other interpreters to be told apart, which the above does.
    if (code.version() != 0) return print.value();
    if (file_hash == kNoHash) print.add(code.file().characters().bytes);
    if (name_hash == kNoHash) print.add(code.name().characters().bytes);
    if (table_hash == kNoHash) print.add(table.substr(0, answer.table_bytes()));
    return print.value();
  }

  template <PythonLayout L>
  [[gnu::noinline]] PythonFrameId learn(PythonFrame<L> frame, bool entry) {
    const PythonCode<L> code = frame.code();
    const auto offset = frame.offset();
    const DecodedLine line =
        decode_line(L.minor, code.line_table().bytes(), code.first_line(), offset.value_or(-1));
    const PythonFrameId id =
        offset ? describe(code.file().characters(), code.name().characters(), line.line, entry)
               : catalog_.python_frame({}, {}, 0, entry);
    if (id != PythonFrameId{} && line.bytes_read <= Answer::kMost) {
      const std::uint64_t place = place_of(frame);
      const Answer answer = Answer::of(tag_at(place), line.bytes_read, id);
      remember(set_at(place), answer, check_of(frame, entry, answer));
    }
    return id;
  }

  PythonFrameId describe(const Characters& file, const Characters& name, std::uint32_t line,
                         bool entry);
  static void remember(Set& set, Answer answer, std::uint64_t check);

  Catalog& catalog_;
  Set* sets_;
};

}  // namespace oomtape::shim
