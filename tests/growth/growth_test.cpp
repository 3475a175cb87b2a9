#include <deque>

#include "tests/growth/made_up_job.h"
#include "tests/support/catch.h"

namespace oomtape::testing {
namespace {

// OOMTAPE_SEEDS asks for more.
unsigned seeds() {
  const char* count = std::getenv("OOMTAPE_SEEDS");
  return count != nullptr ? std::stoul(count) : 18;
}

#define FOR_EACH_JOB(job)                             \
  const unsigned seed = GENERATE(range(0U, seeds())); \
  CAPTURE(seed);                                      \
  MadeUpJob job(seed)

double as_double(Bytes bytes) { return static_cast<double>(bytes); }

void check_only_source(const Report& report, const std::string& op, double bytes_per_step,
                       double tolerance) {
  REQUIRE(report.growth);
  REQUIRE(report.growth->sources.size() == 1);
  CHECK(report.growth->sources[0].site->op.starts_with(op));
  CHECK(report.growth->bytes_per_step == Approx(bytes_per_step).epsilon(tolerance));
}

TEST_CASE("A steady job's steps are counted, and nothing grows") {
  FOR_EACH_JOB(job);
  job.train();
  const Report& report = job.report();
  CHECK_FALSE(report.growth);
  REQUIRE(report.course);
  CHECK(report.course->exact == !job.has_wrapped());
  CHECK(as_double(report.course->steps) == Approx(job.steps).margin(job.has_wrapped() ? 8 : 0));
  REQUIRE(report.course->phases.size() == 3);
  CHECK(report.course->phases[1].kind == Phase::Kind::kWarmUp);
}

TEST_CASE("Requests in random order have no steps to speak of, and a leak among them is found") {
  const unsigned seed = GENERATE(0U, 6U, 12U, 18U);
  CAPTURE(seed);
  MadeUpJob job(seed);
  for (int request = 0; request < 20'000; ++request) {
    const int op = job.between(0, job.between(0, 60));
    job.give_back(job.take("op" + std::to_string(op), (1 + op % 7) * kMiB));
    if (job.between(0, 50) == 0) job.take("leak", kMiB);
  }
  const Report& report = job.report();
  REQUIRE(report.course);
  CHECK(report.course->found_by == Loop::Evidence::kRecurrence);
  REQUIRE(report.growth);
  CHECK(report.growth->sources.at(0).site->op == "leak");
}

TEST_CASE("Steps of random lengths that begin alike are a loop") {
  MadeUpJob job(0);
  job.train([&](int) {
    for (int token = job.between(0, 1) * 40; token > 0; --token) job.take("token", 256);
  });
  const Report& report = job.report();
  REQUIRE(report.course);
  CHECK(report.course->found_by == Loop::Evidence::kPattern);
}

TEST_CASE("A step counts though its first op reuses a buffer, and so asks for nothing") {
  const unsigned seed_with_step_ids = GENERATE(2U, 4U);
  const int skipped = GENERATE(1, 2, 17, 30);
  CAPTURE(seed_with_step_ids, skipped);
  MadeUpJob job(seed_with_step_ids);
  for (int step = 1; step <= 30; ++step) {
    job.begin_step();
    if (step != skipped) job.give_back(job.take("counter", 256));
    for (const char* op : {"dense", "relu", "loss", "gradient", "update"}) {
      job.give_back(job.take(op, kMiB));
    }
  }
  const Report& report = job.report();
  REQUIRE(report.course);
  CHECK(report.course->steps == 30);
}

TEST_CASE("A chunk kept from each step is found beside noisy batches, however late it begins") {
  FOR_EACH_JOB(job);
  const Bytes size = job.between(1, 4000) * Bytes{256};
  const int onset = job.between(0, 1) * job.between(1, job.steps - 10);
  job.train([&](int step) {
    if (step > onset) job.take("leak", size);
  });
  const Report& report = job.report();
  CHECK(report.verdict.cause == Cause::kNone);
  check_only_source(report, "leak", as_double(size), 0.001);
  CHECK(report.growth->accumulated == size * (job.steps - onset - 1));
}

TEST_CASE("Growth is the cause where the request fits without what accumulated") {
  FOR_EACH_JOB(job);
  job.train([&](int) { job.take("leak", kMiB); });
  const Report& report = job.fail("batch", 16 * kMiB);
  CHECK(job.has_wrapped() == job.wraps);
  CHECK(report.verdict.cause == Cause::kGrowth);
  CHECK(report.advice.at(0).change == "Stop keeping what leak allocates.");
  check_only_source(report, "leak", kMiB, 0.001);
}

TEST_CASE("A trickle is mentioned, but is not the cause of a larger shortfall") {
  FOR_EACH_JOB(job);
  job.train([&](int) { job.take("leak", 256); });
  const Report& report = job.fail("batch", 16 * kMiB);
  CHECK(report.verdict.cause == Cause::kCapacity);
  check_only_source(report, "leak", 256, 0.001);
}

TEST_CASE("A leak every few steps has its rate and its period") {
  FOR_EACH_JOB(job);
  const int period = job.between(2, job.steps / 8);
  job.train([&](int step) {
    if (step % period == 0) job.take("leak", 4 * kMiB);
  });
  const Report& report = job.report();
  check_only_source(report, "leak", 4.0 * kMiB / period, 0.02);
  CHECK(report.growth->sources[0].trend.steps_per_rise == Approx(period).epsilon(0.02));
}

TEST_CASE("A leak of varying size is found among the freed chunks of the same place") {
  FOR_EACH_JOB(job);
  job.train([&](int) {
    job.give_back(job.take("output", job.between(1, 64) * kMiB));
    job.take("output", job.between(1, 3) * kMiB);
  });
  check_only_source(job.report(), "output", 2 * kMiB, 0.2);
}

TEST_CASE("Ops that a loop adds to its graph are one source") {
  FOR_EACH_JOB(job);
  job.train([&](int step) { job.take("Const_" + std::to_string(step), kMiB); });
  check_only_source(job.report(), "Const", kMiB, 0.001);
}

TEST_CASE("A tensor that is replaced by a larger one each step is growth") {
  FOR_EACH_JOB(job);
  const Bytes start = job.between(0, 1) * kGiB;
  Address history = 0;
  job.train([&](int step) { job.replace(history, job.take("concat", start + step * kMiB)); });
  const Report& report = job.fail("concat", start + (job.steps + 1) * kMiB);
  check_only_source(report, "concat", kMiB, 0.001);
  CHECK_FALSE(report.growth->sources[0].trend.count);
  CHECK(as_double(report.growth->accumulated) == Approx(job.steps * kMiB).epsilon(0.1));
  CHECK(report.verdict.cause == Cause::kGrowth);
}

TEST_CASE("A leak is still found with an evaluation after each epoch") {
  FOR_EACH_JOB(job);
  job.train([&](int step) {
    job.take("leak", kMiB);
    for (int batch = 0; step % 20 == 0 && batch < 5; ++batch) {
      std::vector<Address> activations = job.forward("eval_", 32 * kMiB, 2);
      job.give_back(activations);
    }
  });
  check_only_source(job.report(), "leak", kMiB, 0.001);
}

TEST_CASE("Outputs that an evaluation collects batch after batch are growth") {
  FOR_EACH_JOB(job);
  job.train();
  for (int batch = 0; batch < 30; ++batch) {
    job.begin_step();
    const Address input = job.take("eval_batch", 16 * kMiB);
    job.take("prediction", 2 * kMiB);
    job.give_back(input);
  }
  const Report& report = job.fail("eval_batch", 16 * kMiB);
  CHECK(report.verdict.cause == Cause::kGrowth);
  check_only_source(report, "prediction", 2 * kMiB, 0.001);
}

TEST_CASE("A cache that fills and stays level is not growth") {
  FOR_EACH_JOB(job);
  const int full = job.between(2, job.steps - 10);
  const bool evicts = job.between(0, 1) == 1;
  std::deque<Address> cache;
  job.train([&](int step) {
    if (step <= full || evicts) cache.push_back(job.take("cache", job.between(1, 4) * kMiB));
    if (step <= full || !evicts) return;
    job.give_back(cache.front());
    cache.pop_front();
  });
  CAPTURE(full, evicts, job.steps);
  const Report& report = job.fail("batch", 64 * kMiB);
  CHECK_FALSE(report.growth);
  CHECK(report.verdict.cause == Cause::kCapacity);
}

TEST_CASE("A memo whose misses die away is not growth") {
  FOR_EACH_JOB(job);
  std::vector<bool> known(job.steps / 8);
  job.train([&](int) {
    auto entry = known[job.between(0, job.steps / 8 - 1)];
    if (!entry) job.take("memo", kMiB);
    entry = true;
  });
  CHECK_FALSE(job.report().growth);
}

TEST_CASE("What is collected over each epoch and then dropped is not growth") {
  FOR_EACH_JOB(job);
  const int epoch = job.between(5, job.steps / 3);
  std::vector<Address> outputs;
  Address joined = 0;
  job.train([&](int step) {
    if (step % epoch == 0) job.give_back(outputs);
    outputs.push_back(job.take("output", kMiB));
    job.replace(joined, job.take("concat", outputs.size() * kMiB));
  });
  CAPTURE(epoch, job.steps);
  CHECK_FALSE(job.report().growth);
}

TEST_CASE("Activations that pile up in one pass after training are a spike") {
  FOR_EACH_JOB(job);
  job.train();
  job.begin_step();
  job.forward("eval_", 256 * kMiB, job.between(2, 40));
  const Report& report = job.fail("eval_activation", 256 * kMiB);
  CHECK(report.verdict.cause == Cause::kCapacity);
  CHECK_FALSE(report.growth);
  REQUIRE(report.spike);
  CHECK(report.spike->usual_peak < 256 * kMiB);
  CHECK(report.spike->excesses.at(0).name.starts_with("eval_activation"));
  CHECK(report.course->phases.back().kind == Phase::Kind::kOther);
  CHECK(report.holders.at(0).ages->this_step == report.holders[0].bytes);
}

TEST_CASE("Holders' ages tell start-up, earlier steps and this step apart") {
  FOR_EACH_JOB(job);
  job.train();
  job.begin_step();
  job.take("batch", kGiB);
  std::map<std::string, Ages> ages;
  const Report& report = job.fail("activation", kGiB);
  for (const Holder& holder : report.holders) {
    ages[holder.name] = holder.ages.value();
    const Ages& age = *holder.ages;
    CHECK(age.start_up + age.earlier_steps + age.this_step == holder.bytes);
  }
  CHECK(ages["weights"].earlier_steps + ages["weights"].this_step == 0);
  CHECK(ages["moments"].start_up + ages["moments"].this_step == 0);
  CHECK(ages["batch"].this_step == kGiB);
}

TEST_CASE("Taking memory again and again, and freeing none, is no series of steps") {
  MadeUpJob job(0);
  for (int i = 0; i < 500; ++i) job.take("shard", kMiB);
  const Report& report = job.fail("shard", 2 * kMiB);
  CHECK(report.verdict.cause == Cause::kCapacity);
  CHECK_FALSE(report.course);
}

TEST_CASE("Steps are found where every request comes from one place") {
  FOR_EACH_JOB(job);
  const bool noisy = job.between(0, 1) == 1;
  for (int step = 0; step < job.steps; ++step) {
    const Bytes batch = (noisy ? job.between(8, 500) : 8) * kMiB;
    std::vector<Address> temporaries{job.take("all", batch), job.take("all", 2 * batch)};
    job.take("all", kMiB);
    job.give_back(temporaries);
  }
  check_only_source(job.report(), "all", kMiB, 0.001);
}

}  // namespace
}  // namespace oomtape::testing
