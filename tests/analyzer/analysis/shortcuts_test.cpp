// What the analysis shares, remembers or skips must not show in its answers.
#include <random>

#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/loop_candidate.h"
#include "analyzer/analysis/trend.h"
#include "tests/support/catch.h"

namespace oomtape {
namespace {

TEST_CASE("A recursive stack, which has one frame twice, is told in its own order") {
  const Frames frames{{.function = "main", .file = "train.py", .line = 9, .python = true},
                      {.function = "walk", .file = "train.py", .line = 4, .python = true}};
  const Frame* main = frames.data();
  const Frame* walk = &frames[1];
  const Stack stack({walk, walk, main}, nullptr);
  CHECK(telling_frames(stack, 3) == std::vector{walk, walk, main});
  CHECK(users_caller(stack) == walk);
  CHECK(users_caller(Stack({walk, main}, nullptr)) == main);
}

TEST_CASE("A copy of a frame that is then changed is judged anew") {
  const Frame own{.function = "call", .file = "model.py", .python = true};
  REQUIRE(role_of(own) == FrameRole::kUser);
  Frame installed = own;
  installed.file = "/venv/site-packages/keras/layer.py";
  CHECK(role_of(installed) == FrameRole::kLibrary);
}

// A loop over `places`, in which a share of the requests is from a random one.
Trace noisy_loop(std::mt19937& random, PlaceId places, unsigned percent) {
  constexpr Tick kRequests = 2000;
  Trace trace{.places = std::vector<SiteRef>(places), .spans = {{0, kRequests}}};
  for (Tick tick = 0; tick < kRequests; ++tick) {
    const auto place = static_cast<PlaceId>((random() % 100 < percent ? random() : tick) % places);
    const Tick freed = random() % 20 == 0 ? kNever : tick + 1 + random() % 10;
    trace.lives.push_back({.born = tick, .freed = freed, .size = 512, .place = place});
  }
  return trace;
}

TEST_CASE("The quick look at a rhythm never dismisses one whose steps are mostly ordinary") {
  std::mt19937 random(1);
  int dismissed = 0;
  int ordinary = 0;
  for (unsigned percent = 0; percent <= 100; ++percent) {
    const Trace trace = noisy_loop(random, 2 + random() % 60, percent);
    const RequestStream stream(trace, trace.spans.front());
    for (const Beats& beats : recurring_requests(stream)) {
      const std::vector<bool> steps = measure(trace, stream, beats).loop.ordinary;
      const bool is_ordinary = is_most(std::ranges::count(steps, true), steps.size());
      const bool is_dismissed = !may_be_mostly_ordinary(stream, beats);
      REQUIRE_FALSE((is_ordinary && is_dismissed));
      ordinary += is_ordinary ? 1 : 0;
      dismissed += is_dismissed ? 1 : 0;
    }
  }
  CHECK(ordinary > 100);
  CHECK(dismissed > 100);
}

constexpr Tick kStepLength = 16;

// One source over some steps. From a random step on, its chunks may get more, or larger, or stay.
Trace random_source(std::mt19937& random, Tick steps) {
  const Tick onset = random() % steps;
  const Tick more = random() % 2;
  const Bytes larger = random() % 2;
  const Tick kept_percent = random() % 3 * (random() % 51);
  Trace trace{.places = {nullptr}, .spans = {{0, steps * kStepLength}}};
  for (Tick step = 0; step < steps; ++step) {
    const Tick since = step - std::min(step, onset);
    for (Tick tick = step * kStepLength; tick <= step * kStepLength + more * since; ++tick) {
      const Tick freed = random() % 100 < kept_percent ? kNever : (step + 1) * kStepLength + 1;
      trace.lives.push_back({.born = tick, .freed = freed, .size = 512 * (1 + larger * since)});
    }
  }
  return trace;
}

TEST_CASE("No source that is ruled out as its chunks go by has a trend") {
  std::mt19937 random(1);
  int trends = 0;
  int ruled_out = 0;
  for (int round = 0; round < 3000; ++round) {
    const Tick count = 3 + random() % 12;
    const Trace trace = random_source(random, count);
    Steps steps{.loop = {.end = count * kStepLength}, .length = kStepLength};
    for (Tick step = 0; step < count; ++step) steps.loop.starts.push_back(step * kStepLength);
    TrendSigns signs;
    std::vector<const Life*> lives;
    for (const Life& life : trace.lives) {
      signs.add(life, steps);
      lives.push_back(&life);
    }
    const bool has_trend = trend_of({trace, steps}, lives).has_value();
    CAPTURE(round);
    CHECK((signs.may_show_trend() || !has_trend));
    trends += has_trend ? 1 : 0;
    ruled_out += signs.may_show_trend() ? 0 : 1;
  }
  CHECK(trends > 300);
  CHECK(ruled_out > 300);
}

}  // namespace
}  // namespace oomtape
