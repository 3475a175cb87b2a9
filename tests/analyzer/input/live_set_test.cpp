#include "analyzer/input/tape/live_set.h"

#include <map>
#include <random>

#include "tests/support/catch.h"

namespace oomtape {
namespace {

TEST_CASE("A live set agrees with a map, whatever is freed, listed again or missing") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    LiveSet set;
    std::map<std::uint64_t, std::uint64_t> sizes;
    const std::uint64_t reach = 1 + random() % (2 << seed % 12);
    std::uint64_t next = 0;
    bool agrees = true;
    for (int i = 0; i < 20'000; ++i) {
      const std::uint64_t earlier = next - random() % reach;
      const bool is_live = sizes.contains(earlier);
      agrees &= set.contains(earlier) == is_live;
      if (random() % 4 != 0) {
        const auto freed = sizes.extract(earlier);
        agrees &= set.remove(earlier) == (freed ? std::optional(freed.mapped()) : std::nullopt);
        continue;
      }
      const std::uint64_t ordinal =
          random() % 8 == 0 && earlier <= next ? earlier : next += 1 + random() % 16 / 15;
      LiveChunk* chunk = set.add(ordinal);
      agrees &= (chunk == nullptr) == sizes.contains(ordinal);
      if (chunk != nullptr) chunk->size = sizes[ordinal] = random();
    }
    std::vector<std::pair<const std::uint64_t, std::uint64_t>> listed;
    set.for_each([&](const LiveChunk& chunk) { listed.emplace_back(chunk.ordinal, chunk.size); });
    CAPTURE(seed);
    CHECK(agrees);
    CHECK(set.size() == sizes.size());
    CHECK(std::ranges::equal(listed, sizes));
  }
}

TEST_CASE("A checkpoint that lists a chunk twice is refused") {
  LiveSet set;
  CHECK(set.assign({{7}, {3}, {5}}));
  CHECK(set.contains(3));
  CHECK_FALSE(set.assign({{7}, {3}, {7}}));
}

TEST_CASE("Sorting by number gives the order of a stable sort, for numbers of any width") {
  struct Item {
    std::uint64_t number = 0;
    std::size_t was_at = 0;
    bool operator==(const Item&) const = default;
  };
  std::mt19937_64 random(1);
  for (int dropped_bits = 0; dropped_bits < 64; ++dropped_bits) {
    const std::uint64_t base = random() >> random() % 64;
    std::vector<Item> items(random() % 3000);
    for (std::size_t i = 0; i < items.size(); ++i)
      items[i] = {base + (random() >> dropped_bits), i};
    std::vector<Item> expected = items;
    std::ranges::stable_sort(expected, {}, &Item::number);
    sort_by_number(items, &Item::number);
    CHECK(std::ranges::equal(items, expected));
  }
}

}  // namespace
}  // namespace oomtape
