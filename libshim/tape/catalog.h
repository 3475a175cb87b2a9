// The part of a tape that events refer to by id. It is never reused, so each table has a cap.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "libshim/base/fingerprint_table.h"
#include "libshim/base/function_ref.h"
#include "libshim/base/hash.h"
#include "libshim/base/mutex.h"
#include "libshim/tape/chain_writer.h"

namespace oomtape::shim {

// 0 stands for none, or for one that did not fit.
enum class ModuleId : std::uint32_t {};
enum class FrameId : std::uint32_t {};
enum class PythonFrameId : std::uint32_t {};
enum class StackId : std::uint32_t {};
enum class TextId : std::uint32_t {};
enum class SiteId : std::uint32_t {};

template <class Id>
constexpr std::uint32_t raw(Id id) {
  return static_cast<std::uint32_t>(id);
}

// The bytes of a value that has no padding, as a key.
template <class T>
requires std::has_unique_object_representations_v<T> std::string_view key_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Numbers keys from 1. Finding one takes no lock; adding needs the caller's.
class Interner {
 public:
  Interner(std::uint32_t most_keys, std::uint32_t most_key_bytes);

  [[nodiscard]] std::uint32_t find(std::string_view key) const;
  // Calls `describe` with the new id before any other thread can find it. 0 if there is no room.
  std::uint32_t add(std::string_view key, FunctionRef<bool(std::uint32_t)> describe);
  [[nodiscard]] bool has_room(std::string_view key) const;

 private:
  struct Entry {
    std::uint32_t id;
    std::uint32_t size;  // of the key, which follows
  };
  // The slot that holds `key`, or the empty one where it belongs.
  std::atomic<std::uint32_t>& slot_for(std::string_view key, std::uint32_t& id) const;

  std::uint32_t most_keys_;
  std::uint32_t most_key_bytes_;
  std::atomic<std::uint32_t>* slots_;  // offsets into entries_; twice as many as keys
  char* entries_;
  std::uint32_t count_ = 0;
  std::atomic<std::uint32_t> used_ = sizeof(Entry);  // offset 0 marks an empty slot
};

struct SiteParts {
  StackId stack{};
  StackId python_stack{};
  TextId op{};
  TextId shape{};
  TextId dtype{};
  std::uint32_t published = 0;  // 1 or 0; a bool would leave padding in the key
};

struct ModuleFacts {
  std::string_view path;
  std::uint64_t bias = 0;
  std::string_view build_id;
  std::uint64_t file_size = 0;

  // Adds the fields of wire::Module other than its id.
  Message& write(Message& entry) const;
};

// Thread-safe. Looking up what is already there takes no lock and makes no system call.
class Catalog {
 public:
  static constexpr std::size_t kLongestText = 1024;
  static constexpr std::uint32_t kMostTexts = 1 << 17;

  explicit Catalog(Ring& ring) : ring_(ring), writer_(ring, layout::ChainKind::kCatalog) {}

  // Commits fields of Records.
  void append(const Message& records);
  // Something that the report must show. Each text is written once.
  [[gnu::format(printf, 2, 3)]] void note(const char* format, ...);

  ModuleId module(const ModuleFacts& facts);
  FrameId frame(ModuleId module, std::uint64_t address);
  StackId stack(std::span<const FrameId> frames);
  PythonFrameId python_frame(std::string_view file, std::string_view function, std::uint32_t line,
                             bool entry);
  StackId python_stack(std::span<const PythonFrameId> frames);
  TextId text(std::string_view text);  // keeps the first kLongestText bytes
  SiteId site(const SiteParts& parts) {
    const auto pair = [](auto a, auto b) { return std::uint64_t{raw(a)} << 32 | raw(b); };
    const std::uint64_t tensor = pair(parts.shape, parts.dtype);
    const std::uint64_t python = pair(parts.python_stack, parts.published);
    if ((tensor | python | raw(parts.op)) == 0) return plain_site(parts.stack);
    const std::uint64_t fingerprint = mix(mix(pair(parts.stack, parts.op), tensor), python);
    return static_cast<SiteId>(
        known_sites_.get(fingerprint, [&] { return raw(intern_site(parts)); }));
  }

 private:
  static constexpr std::uint32_t kMostStacks = 1 << 16;

  SiteId plain_site(StackId stack) {
    if (plain_sites_ == nullptr) return intern_site({stack});
    const std::atomic_ref known(plain_sites_[raw(stack)]);
    // Pairs with the store below: the site is committed before anything names it.
    SiteId id = known.load(std::memory_order_acquire);
    if (id == SiteId{}) known.store(id = intern_site({stack}), std::memory_order_release);
    return id;
  }
  SiteId intern_site(SiteParts parts);
  // `describe` writes the entry's fields other than its id.
  std::uint32_t intern(Interner& table, std::string_view key, unsigned field,
                       FunctionRef<void(Message&)> describe) {
    const std::uint32_t id = table.find(key);
    return id != 0 ? id : add(table, key, field, describe);
  }
  std::uint32_t add(Interner& table, std::string_view key, unsigned field,
                    FunctionRef<void(Message&)> describe);
  template <class Id>
  StackId intern_stack(Interner& table, unsigned field, std::span<const Id> frames);

  Ring& ring_;
  Mutex mutex_;
  ChainWriter writer_;
  Interner modules_{1 << 12, 1 << 20};
  Interner frames_{1 << 17, 4 << 20};
  Interner stacks_{kMostStacks, 16 << 20};
  Interner python_frames_{1 << 16, 2 << 20};
  Interner python_stacks_{1 << 16, 16 << 20};
  Interner texts_{kMostTexts, 8 << 20};
  Interner sites_{1 << 18, 8 << 20};
  Interner notes_{1 << 6, 1 << 16};
  // These answer from one cache line, where an Interner needs two or more.
  FingerprintTable known_sites_;
  FingerprintTable known_python_stacks_;
  // Of each native stack alone.
  SiteId* plain_sites_ = map_array<SiteId>(kMostStacks + 1);
};

}  // namespace oomtape::shim
