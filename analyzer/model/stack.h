// A stack of calls. A job has many thousand of them, made of a few hundred frames.
#pragma once

#include <compare>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/model/memo.h"
#include "analyzer/model/units.h"

namespace oomtape {

// Text that the evidence does not give is empty.
struct Frame {
  std::string function;  // demangled
  std::string file;
  std::optional<int> line;
  std::string module;             // the path of the executable or library
  std::optional<Address> offset;  // within the module
  bool inlined = false;           // into the frame that follows
  bool python = false;
  NumberMemo traits;
};

// While a stack is being put together.
using Frames = std::vector<Frame>;

// Innermost frame first. It never changes, and is cheap to copy. Stacks share their frames, so the
// address of one does not tell where in a stack it is.
class Stack {
 public:
  class Iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using value_type = Frame;
    using difference_type = std::ptrdiff_t;
    using pointer = const Frame*;
    using reference = const Frame&;

    Iterator() = default;
    explicit Iterator(const Frame* const* at) : at_(at) {}

    const Frame& operator*() const { return **at_; }
    const Frame* operator->() const { return *at_; }
    Iterator& operator++() { return *this = Iterator(at_ + 1); }
    Iterator& operator--() { return *this = Iterator(at_ - 1); }
    Iterator operator++(int) { return Iterator(at_++); }
    Iterator operator--(int) { return Iterator(at_--); }
    auto operator<=>(const Iterator&) const = default;

   private:
    const Frame* const* at_ = nullptr;
  };

  Stack() = default;
  Stack(Frames frames);  // NOLINT(google-explicit-constructor): it is the same value
  Stack(std::initializer_list<Frame> frames) : Stack(Frames(frames)) {}
  // `owner` keeps the frames alive.
  Stack(std::vector<const Frame*> frames, std::shared_ptr<const void> owner);

  [[nodiscard]] Iterator begin() const { return Iterator(frames_.data()); }
  [[nodiscard]] Iterator end() const { return Iterator(frames_.data() + size()); }
  [[nodiscard]] auto rbegin() const { return std::reverse_iterator(end()); }
  [[nodiscard]] auto rend() const { return std::reverse_iterator(begin()); }
  [[nodiscard]] std::size_t size() const { return frames_.size(); }
  [[nodiscard]] bool empty() const { return frames_.empty(); }
  [[nodiscard]] const Frame& front() const { return *frames_.front(); }
  [[nodiscard]] const Frame& back() const { return *frames_.back(); }
  const Frame& operator[](std::size_t index) const { return *frames_[index]; }
  // The same frames. Copies of a stack have the same `data()`.
  [[nodiscard]] std::span<const Frame* const> pointers() const { return frames_; }

 private:
  std::span<const Frame* const> frames_;
  std::shared_ptr<const void> owner_;
};

// What follows the last slash, or the last backslash of a path from Windows.
std::string_view file_name(std::string_view path);

}  // namespace oomtape
