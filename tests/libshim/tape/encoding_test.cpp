#include <protozero/varint.hpp>

#include <random>
#include <thread>

#include "libshim/tape/clock.h"
#include "libshim/tape/message.h"
#include "tests/support/catch.h"

namespace oomtape::shim {
namespace {

TEST_CASE("An event's numbers are written as protozero writes them") {
  std::mt19937_64 random(1);
  int wrong = 0;
  for (std::uint64_t i = 0; i < 100'000; ++i) {
    const std::uint64_t value = i < 20'000 ? i : random() >> i % 64;
    std::array<char, kMaxVarint> ours{};
    std::array<char, kMaxVarint> theirs{};
    const auto size = write_varint(ours.data(), value) - ours.data();
    const auto as_signed = static_cast<std::int64_t>(value);
    if (size != protozero::add_varint_to_buffer(theirs.data(), value) || ours != theirs ||
        zigzag(as_signed) != protozero::encode_zigzag64(as_signed)) {
      ++wrong;
    }
  }
  CHECK(wrong == 0);
}

// A stall only widens the bounds. The slack is for a correction of the system's clock.
TEST_CASE("The quick clock lies between two readings of the real one, whether busy or idle") {
  constexpr std::uint64_t kSlack = 50;  // microseconds
  const Clock clock;
  QuickClock quick(clock);
  std::mt19937 random(1);
  int astray = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    if (i % 2'000 == 0) std::this_thread::sleep_for(std::chrono::microseconds(random() % 700));
    const std::uint64_t before = clock.now();
    const std::uint64_t time = quick.now();
    if (time + kSlack < before || time > clock.now() + kSlack) ++astray;
  }
  CHECK(astray == 0);
}

}  // namespace
}  // namespace oomtape::shim
