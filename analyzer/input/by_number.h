// Sorting and searching by a 64-bit number, where the standard's ways took much of a report's time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

namespace oomtape {

// A stable radix sort.
template <class Item>
void sort_by_number(std::vector<Item>& items, std::uint64_t Item::*number) {
  constexpr int kBits = 11;
  constexpr std::size_t kDigits = std::size_t{1} << kBits;
  if (items.size() < kDigits / 8) {
    std::ranges::stable_sort(items, {}, number);
    return;
  }
  const auto [least, most] = std::ranges::minmax(items, {}, number);
  std::vector<Item> sorted(items.size());
  for (int shift = 0; shift < 64 && (most.*number - least.*number) >> shift != 0; shift += kBits) {
    const auto digit = [&, base = least.*number](const Item& item) {
      return ((item.*number - base) >> shift) % kDigits;
    };
    std::array<std::size_t, kDigits> next{};
    for (const Item& item : items) ++next[digit(item)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
    for (const Item& item : items) sorted[next[digit(item)]++] = item;
    items.swap(sorted);
  }
}

// Among items whose numbers rise; null if none has it. It takes one step where no number is missing
// from there to the end.
template <class Items, class Number>
auto* find_by_number(Items& items, Number number, std::uint64_t wanted) {
  decltype(items.data()) none = nullptr;
  if (items.empty() || wanted > items.back().*number) return none;
  const std::uint64_t back = std::min(items.back().*number - wanted, items.size() - 1);
  auto* found = &items.back() - back;
  if (found->*number != wanted) {
    found = std::ranges::lower_bound(found, &items.back(), wanted, {}, number);
  }
  return found->*number == wanted ? found : none;
}

}  // namespace oomtape
