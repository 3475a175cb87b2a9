#include "analyzer/analysis/compare/comparison.h"
#include "tests/growth/made_up_job.h"
#include "tests/support/catch.h"

namespace oomtape::testing {
namespace {

TEST_CASE("Two runs part at the step where one takes more, also in what the ring has lost") {
  const unsigned seed = GENERATE(range(0U, 12U));
  CAPTURE(seed);
  MadeUpJob a(seed);
  MadeUpJob b(seed);
  const int onset = b.steps / 3;
  a.train();
  b.train([&](int step) {
    if (step == onset) b.take("replica_3/cache/Fill", kGiB);
  });
  a.report();
  b.report();
  CHECK(compare(a.run(), a.run()).equal);
  CHECK(!compare(a.run(), a.run()).parting);

  const Comparison comparison = compare(a.run(), b.run());
  REQUIRE(comparison.parting);
  CHECK(!comparison.equal);
  CHECK(comparison.differences.at(0).name == "cache/Fill");
  CHECK(comparison.differences.at(0).b == kGiB);
  // Where the ring has wrapped, steps are placed by time, which a busy machine stretches.
  const double margin = comparison.parting->exact ? 1 : b.steps / 3.0;
  CHECK(comparison.parting->exact != b.wraps);
  CHECK(static_cast<double>(*comparison.parting->position) == Approx(onset).margin(margin));
}

// A job that takes some scratch memory in each step, in units that dwarf the rest of it.
class ScratchJob : public MadeUpJob {
 public:
  ScratchJob(unsigned seed, const std::function<int(int step)>& units_in) : MadeUpJob(seed) {
    steps = 60;
    train([&](int step) {
      const int units = 1 + units_in(step);
      if (units > 0) give_back(take("scratch", units * (16 * kGiB)));
    });
    report();
  }
};

TEST_CASE("Where steps vary, one that stands out is noise wherever it falls") {
  const unsigned seed = GENERATE(0U, 2U, 4U);
  const int place = GENERATE(1, 2, 30, -1, 0);
  CAPTURE(seed, place);
  const ScratchJob a(seed, [](int step) { return step % 2; });
  const int outlier = place > 0 ? place : a.steps + place;
  const ScratchJob b(seed, [&](int step) { return step == outlier ? 3 : step / 2 % 2; });
  for (const Comparison& comparison : {compare(a.run(), b.run()), compare(b.run(), a.run())}) {
    CHECK(comparison.equal);
    CHECK(!comparison.parting);
  }
}

TEST_CASE("Where steps do not vary, a first or last step that stands out is a difference") {
  const bool first = GENERATE(true, false);
  const ScratchJob a(0, [](int) { return 0; });
  const int outlier = first ? 1 : a.steps;
  const ScratchJob b(0, [&](int step) { return step == outlier ? 3 : 0; });
  const Comparison comparison = compare(a.run(), b.run());
  CHECK(!comparison.equal);
  CHECK(comparison.noise < kGiB);
}

TEST_CASE("A first step that warms up and a last one that is cut short add no noise") {
  const ScratchJob a(0, [](int step) { return step == 1 || step == 60 ? -1 : 20 + step % 2; });
  const ScratchJob b(0, [](int step) { return 22 + step / 2 % 2; });
  CHECK(!compare(a.run(), b.run()).equal);
}

TEST_CASE("Graphs that differ only in the order of their ops get a note that says so") {
  enum class Change { kOrder, kSizes, kWeights };
  const Change change = GENERATE(Change::kOrder, Change::kSizes, Change::kWeights);
  const bool has_step_ids = GENERATE(true, false);
  MadeUpJob a(has_step_ids ? 4 : 0);
  MadeUpJob b(has_step_ids ? 4 : 0);
  a.train([&](int) {
    a.give_back(a.take("left", kGiB));
    a.give_back(a.take("right", kGiB));
  });
  if (change == Change::kWeights) b.take("weights", kGiB);
  b.train([&](int) {
    const Address right = b.take("right", change == Change::kSizes ? 2 * kGiB : kGiB);
    b.give_back(b.take("left", kGiB));
    b.give_back(right);
  });
  a.report();
  b.report();
  const Comparison comparison = compare(a.run(), b.run());
  CHECK(!comparison.equal);
  const auto is_on_order = [](const std::string& note) { return note.ends_with("scheduled."); };
  CHECK(std::ranges::any_of(comparison.notes, is_on_order) ==
        (has_step_ids && change == Change::kOrder));
}

TEST_CASE("A lasting shift shows through noise, and through the smaller batch that ends an epoch") {
  const ScratchJob a(2, [](int step) { return step % 25 == 0 ? 0 : 20 + step % 2; });
  const ScratchJob b(
      2, [](int step) { return step % 20 == 0 ? 0 : (step < 10 ? 20 : 26) + step / 2 % 2; });
  const Comparison comparison = compare(a.run(), b.run());
  CHECK(!comparison.equal);
  REQUIRE(comparison.parting);
  CHECK(comparison.parting->position == 10);
}

}  // namespace
}  // namespace oomtape::testing
