// Protobuf wire format into a fixed buffer. Field numbers are in proto/wire.h.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include "proto/layout.h"

namespace oomtape::shim {

// A field that does not fit is left out whole, so the message is always valid.
class Message {
 public:
  // Leaves room to wrap a message as a field of another, and still fit in a block.
  static constexpr std::size_t kCapacity = layout::kPayloadSize - 16;

  Message() {}  // NOLINT(modernize-use-equals-default): `Message()` must not zero the buffer
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  Message& number(unsigned field, std::uint64_t value);
  Message& number(unsigned field, std::optional<std::uint64_t> value) {
    return value ? number(field, *value) : *this;
  }
  Message& signed_number(unsigned field, std::optional<std::int64_t> value);
  Message& bytes(unsigned field, std::string_view value);
  Message& packed(unsigned field, std::span<const std::uint32_t> values);
  Message& packed(unsigned field, std::span<const std::uint64_t> values);
  Message& message(unsigned field, const Message& value) { return bytes(field, value.view()); }

  // Makes everything so far the value of `field` in an enclosing message, and becomes that one.
  Message& wrap(unsigned field);

  [[nodiscard]] std::string_view view() const { return {buffer_.data(), size_}; }

 private:
  [[nodiscard]] bool fits(std::size_t value_size) const;
  void begin_bytes(unsigned field, std::size_t size);
  void varint(std::uint64_t value);
  template <class Number>
  Message& pack(unsigned field, std::span<const Number> values);

  std::array<char, layout::kPayloadSize> buffer_;
  std::size_t size_ = 0;
};

inline constexpr std::size_t kMaxVarint = 10;
char* write_long_varint(char* out, std::uint64_t value);

// Returns the end, and may zero the byte there. Whether an event's number takes one byte or two
// cannot be predicted, so no branch depends on that.
inline char* write_varint(char* out, std::uint64_t value) {
  if (value >> 14 != 0) return write_long_varint(out, value);
  const std::uint64_t second = (value + 0x3f80) >> 14;  // whether there is one
  const auto bytes = static_cast<std::uint16_t>(value + (value & 0x3f80) + (second << 7));
  std::memcpy(out, &bytes, sizeof bytes);
  return out + 1 + second;
}

inline std::uint64_t zigzag(std::int64_t value) {
  return static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
}

}  // namespace oomtape::shim
