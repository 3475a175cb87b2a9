#include "libshim/tape/catalog.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "libshim/base/fingerprint.h"
#include "libshim/base/pages.h"
#include "proto/wire.h"

namespace oomtape::shim {
namespace {

constexpr unsigned kIdField = 1;
static_assert(wire::Module::id == kIdField && wire::Frame::id == kIdField &&
              wire::Stack::id == kIdField && wire::Text::id == kIdField &&
              wire::Site::id == kIdField && wire::PythonFrame::id == kIdField);

std::uint64_t hash(std::string_view key) {
  std::uint64_t state = key.size();
  const auto mix = [&](std::uint64_t word) {
    state = (std::rotl(state, 26) ^ word) * 0x9e37'79b9'7f4a'7c15;
  };
  std::uint64_t word = 0;
  for (; key.size() >= sizeof word; key.remove_prefix(sizeof word)) {
    std::memcpy(&word, key.data(), sizeof word);
    mix(word);
  }
  word = 0;
  for (const char byte : key) word = word << 8 | static_cast<unsigned char>(byte);
  mix(word);
  return state >> 32;
}

}  // namespace

Interner::Interner(std::uint32_t most_keys, std::uint32_t most_key_bytes)
    : most_keys_(most_keys),
      most_key_bytes_(most_key_bytes),
      slots_(map_array<std::atomic<std::uint32_t>>(2 * most_keys)),
      entries_(slots_ != nullptr ? map_array<char>(most_key_bytes) : nullptr) {}

std::atomic<std::uint32_t>& Interner::slot_for(std::string_view key, std::uint32_t& id) const {
  for (std::uint64_t i = hash(key);; ++i) {
    std::atomic<std::uint32_t>& slot = slots_[i & (2 * most_keys_ - 1)];
    const std::uint32_t offset = slot.load(std::memory_order_acquire);
    const auto* entry = reinterpret_cast<const Entry*>(entries_ + offset);
    if (offset == 0 || key == std::string_view(entries_ + offset + sizeof(Entry), entry->size)) {
      id = entry->id;
      return slot;
    }
  }
}

std::uint32_t Interner::find(std::string_view key) const {
  std::uint32_t id = 0;
  if (entries_ != nullptr) slot_for(key, id);
  return id;
}

bool Interner::has_room(std::string_view key) const {
  return entries_ != nullptr && used_ + 2 * sizeof(Entry) + key.size() <= most_key_bytes_;
}

std::uint32_t Interner::add(std::string_view key, FunctionRef<bool(std::uint32_t)> describe) {
  if (!has_room(key)) return find(key);
  std::uint32_t id = 0;
  std::atomic<std::uint32_t>& slot = slot_for(key, id);
  if (id != 0 || !describe(count_ + 1)) return id;

  const std::uint32_t offset = used_;
  const Entry entry{++count_, static_cast<std::uint32_t>(key.size())};
  std::memcpy(entries_ + offset, &entry, sizeof entry);
  std::copy(key.begin(), key.end(), entries_ + offset + sizeof entry);
  used_ = count_ == most_keys_ ? most_key_bytes_ : (offset + sizeof entry + entry.size + 3) & ~3U;
  slot.store(offset, std::memory_order_release);  // pairs with the load in slot_for
  return count_;
}

void Catalog::append(const Message& records) {
  const Lock lock(mutex_);
  writer_.append(records);
}

void Catalog::note(const char* format, ...) {
  std::array<char, 512> text{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  const Lock lock(mutex_);
  notes_.add(text.data(), [&](std::uint32_t) {
    return writer_.append(Message().bytes(wire::Records::notes, text.data()));
  });
}

std::uint32_t Catalog::add(Interner& table, std::string_view key, unsigned field,
                           FunctionRef<void(Message&)> describe) {
  std::uint32_t id = 0;
  if (table.has_room(key)) {
    const Lock lock(mutex_);
    id = table.add(key, [&](std::uint32_t new_id) {
      Message entry;
      describe(entry.number(kIdField, new_id));
      return writer_.append(entry.wrap(field));
    });
  }
  if (id == 0) ring_.count(layout::kLostSites);
  return id;
}

Message& ModuleFacts::write(Message& entry) const {
  return entry.number(wire::Module::bias, bias)
      .bytes(wire::Module::build_id, build_id)
      .number(wire::Module::file_size, file_size)
      .bytes(wire::Module::path, path);
}

ModuleId Catalog::module(const ModuleFacts& facts) {
  const auto describe = [&](Message& entry) { facts.write(entry); };
  Message key;
  describe(key);
  return ModuleId{intern(modules_, key.view(), wire::Records::modules, describe)};
}

FrameId Catalog::frame(ModuleId module, std::uint64_t address) {
  const std::array<std::uint64_t, 2> key = {raw(module), address};
  return FrameId{intern(frames_, key_of(key), wire::Records::frames, [&](Message& entry) {
    entry.number(wire::Frame::module, raw(module)).number(wire::Frame::address, address);
  })};
}

template <class Id>
StackId Catalog::intern_stack(Interner& table, unsigned field, std::span<const Id> frames) {
  const std::string_view key(reinterpret_cast<const char*>(frames.data()), frames.size_bytes());
  return StackId{intern(table, key, field, [&](Message& entry) {
    entry.packed(wire::Stack::frames,
                 {reinterpret_cast<const std::uint32_t*>(frames.data()), frames.size()});
  })};
}

StackId Catalog::stack(std::span<const FrameId> frames) {
  return intern_stack(stacks_, wire::Records::stacks, frames);
}

PythonFrameId Catalog::python_frame(std::string_view file, std::string_view function,
                                    std::uint32_t line, bool entry) {
  namespace field = wire::PythonFrame;
  // Once the table is full, generated code must not go on to use up the room for ops' names.
  const bool full = !python_frames_.has_room({});
  bool lost = false;
  const auto id_of = [&](std::string_view name) {
    const std::uint32_t id = full ? texts_.find(name) : raw(text(name));
    lost = lost || (id == 0 && !name.empty());
    return id;
  };
  const std::array<std::uint32_t, 4> key = {id_of(file), id_of(function), line, entry ? 1U : 0U};
  if (lost) {
    ring_.count(layout::kLostSites);
    return {};
  }
  return PythonFrameId{
      intern(python_frames_, key_of(key), wire::Records::python_frames, [&](Message& fields) {
        fields.number(field::file, key[0]).number(field::function, key[1]);
        fields.number(field::line, key[2]).number(field::entry, key[3]);
      })};
}

StackId Catalog::python_stack(std::span<const PythonFrameId> frames) {
  Fingerprint print;
  print.add({reinterpret_cast<const char*>(frames.data()), frames.size_bytes()});
  return static_cast<StackId>(known_python_stacks_.get(mix(print.value(), frames.size()), [&] {
    return raw(intern_stack(python_stacks_, wire::Records::python_stacks, frames));
  }));
}

TextId Catalog::text(std::string_view text) {
  if (text.empty()) return {};
  text = {text.data(), std::min(text.size(), kLongestText)};
  return TextId{intern(texts_, text, wire::Records::texts,
                       [&](Message& entry) { entry.bytes(wire::Text::text, text); })};
}

SiteId Catalog::intern_site(SiteParts parts) {
  return SiteId{intern(sites_, key_of(parts), wire::Records::sites, [&](Message& entry) {
    for (const auto& [field, id] :
         {std::pair(wire::Site::stack, raw(parts.stack)),
          std::pair(wire::Site::python_stack, raw(parts.python_stack)),
          std::pair(wire::Site::op, raw(parts.op)), std::pair(wire::Site::shape, raw(parts.shape)),
          std::pair(wire::Site::dtype, raw(parts.dtype)),
          std::pair(wire::Site::published, parts.published)}) {
      if (id != 0) entry.number(field, id);
    }
  })};
}

}  // namespace oomtape::shim
