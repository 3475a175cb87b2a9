// The only user of protozero, whose headers need exceptions enabled, though nothing here throws.
#include "libshim/tape/message.h"

#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include <algorithm>

namespace oomtape::shim {
namespace {

using protozero::pbf_wire_type;

constexpr std::size_t kMaxFieldPrefix = 4;  // a tag and a length, of two bytes each

}  // namespace

char* write_long_varint(char* out, std::uint64_t value) {
  return out + protozero::add_varint_to_buffer(out, value);
}

bool Message::fits(std::size_t value_size) const {
  return size_ + kMaxFieldPrefix + value_size <= kCapacity;
}

void Message::varint(std::uint64_t value) {
  size_ += protozero::add_varint_to_buffer(&buffer_[size_], value);
}

void Message::begin_bytes(unsigned field, std::size_t size) {
  varint(protozero::tag_and_type(field, pbf_wire_type::length_delimited));
  varint(size);
}

Message& Message::number(unsigned field, std::uint64_t value) {
  if (!fits(kMaxVarint)) return *this;
  varint(protozero::tag_and_type(field, pbf_wire_type::varint));
  varint(value);
  return *this;
}

Message& Message::signed_number(unsigned field, std::optional<std::int64_t> value) {
  return value ? number(field, zigzag(*value)) : *this;
}

Message& Message::bytes(unsigned field, std::string_view value) {
  if (!fits(value.size())) return *this;
  begin_bytes(field, value.size());
  std::copy(value.begin(), value.end(), &buffer_[size_]);
  size_ += value.size();
  return *this;
}

template <class Number>
Message& Message::pack(unsigned field, std::span<const Number> values) {
  std::size_t size = 0;
  for (const Number value : values) size += protozero::length_of_varint(value);
  if (!fits(size)) return *this;
  begin_bytes(field, size);
  for (const Number value : values) varint(value);
  return *this;
}

Message& Message::packed(unsigned field, std::span<const std::uint32_t> values) {
  return pack(field, values);
}

Message& Message::packed(unsigned field, std::span<const std::uint64_t> values) {
  return pack(field, values);
}

Message& Message::wrap(unsigned field) {
  const std::size_t size = size_;
  if (size + kMaxFieldPrefix > buffer_.size()) {
    size_ = 0;
    return *this;
  }
  begin_bytes(field, size);
  std::rotate(buffer_.begin(), buffer_.begin() + size, buffer_.begin() + size_);
  return *this;
}

}  // namespace oomtape::shim
