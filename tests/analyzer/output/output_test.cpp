#include <algorithm>
#include <random>
#include <sstream>

#include "analyzer/analysis/not_found.h"
#include "analyzer/analysis/snapshot.h"
#include "analyzer/output/bins_text.h"
#include "analyzer/output/json_report.h"
#include "analyzer/output/occupancy.h"
#include "analyzer/output/terminal.h"
#include "analyzer/output/text_report.h"
#include "tests/analyzer/analysis/jobs.h"
#include "tests/support/catch.h"

namespace oomtape {
namespace {

using namespace jobs;

template <typename Subject>
std::string written(void (*write)(std::ostream&, const Subject&), const Subject& subject) {
  std::ostringstream out;
  write(out, subject);
  return out.str();
}

// A fragmented pool on a shared device, a crash and other refusals, with `text` in every name.
Run eventful_run(const std::string& text) {
  PoolState pool = bfc_pool({{400, 10, 10, 10, 10, 10, -200}, {150, -200}});
  for (Chunk& chunk : pool.chunks) chunk.site = op(text + std::to_string(chunk.address));
  const Stack stack = Frames(30, python(text, text, 1));
  Failure failure = refusal(300, pool, 1000);
  failure.site = std::make_shared<Site>(Site{stack, text, {{32, 5}}, text});
  failure.device = device(1500, 100);
  Failure probe = failure;
  probe.dispensable = true;
  Run run = recorded({probe, probe, failure});
  end_with(run, {.signal = SIGSEGV, .fault_address = 16, .time = at(11), .stack = stack});
  run.notes = {text};
  return run;
}

TEST_CASE("Control characters never reach the terminal, and other text is left alone") {
  CHECK(printable("\x1b[31mred\x1b[0m \x1b]0;title\x07!") == "red !");
  CHECK(printable("a\bb\x7f\xc2\x9b\xe2\x80\xae\xff\x9b\r\nc") == "a?b????? c");
  CHECK(printable("größe/層") == "größe/層");
  CHECK(shortened("ééééééééé", 7) == "éé...éé");
}

TEST_CASE("A report fits one screen") {
  const Run run = eventful_run("conv");
  const std::string text = written(write_text_report, make_report({&run, 1}));
  INFO(text);
  CHECK(text.starts_with("Out of GPU memory: enough is free"));
  CHECK(std::ranges::count(text, '\n') <= 50);
}

TEST_CASE("Whatever bytes the names hold, the report is printable and within 100 columns") {
  std::mt19937 random(3);
  for (int round = 0; round < 50; ++round) {
    std::string name(random() % 400, ' ');
    for (char& byte : name) byte = static_cast<char>(random());
    const Run run = eventful_run(name);
    const Report report = make_report({&run, 1});
    std::istringstream text(written(write_text_report, report));
    for (std::string line; std::getline(text, line);) REQUIRE(shortened(line, 100) == line);
    const std::string json = written(write_json_report, report);
    REQUIRE(std::ranges::all_of(json, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  }
}

TEST_CASE("Only a whole recording says that memory did not run out") {
  Run run = recorded({});
  CHECK(written(write_text_report, make_report({&run, 1})).starts_with("Memory did not run out"));
  run.processes[0].complete = false;
  CHECK(written(write_text_report, make_report({&run, 1})).starts_with("No evidence"));
}

TEST_CASE("JSON gives a bound as a bound, and null for the figure") {
  PoolState cut = bfc_pool({{40, -24}});
  cut.whole = false;
  const Run run = logged({refusal(32, cut)});
  const std::string json = written(write_json_report, make_report({&run, 1}));
  CHECK(mentions(json, R"("in_use_bytes": null)"));
  CHECK(mentions(json, R"("least": 41943040)"));
  CHECK(mentions(json, R"("limit_bytes": null)"));
}

TEST_CASE("Sizes are written as TensorFlow writes them") {
  CHECK(tensorflow_size_text(1023) == "1023B");
  CHECK(tensorflow_size_text(1280) == "1.2KiB");
  CHECK(tensorflow_size_text(kMiB - 1) == "1024.0KiB");
  CHECK(tensorflow_size_text(36000000) == "34.33MiB");
  CHECK(tensorflow_size_text(3300000000) == "3.07GiB");
}

TEST_CASE("Free chunks are binned and listed beside live ones, and never cross regions") {
  const PoolState pool = bfc_pool({{2, -3}, {-300, 1}});
  const std::string bins = written(write_bins, pool);
  CHECK(std::ranges::count(bins, '\n') == 21);
  CHECK(
      mentions(bins,
               "Bin (2097152): \tTotal Chunks: 2, Chunks in use: 1. 5.00MiB allocated for chunks. "
               "2.00MiB in use in bin. 2.00MiB client-requested in use in bin.\n"));
  CHECK(written(write_chunks, pool) ==
        "Next region of size 5242880\n"
        "InUse at 10000000000 of size 2097152\n"
        "Free  at 10000200000 of size 3145728\n"
        "Next region of size 315621376\n"
        "Free  at 10000500000 of size 314572800\n"
        "InUse at 10013100000 of size 1048576\n");
}

TEST_CASE("The occupancy bar shows where the holes are") {
  CHECK(occupancy_bar(bfc_pool({{20, -25, 5}, {-30, 20}}), 10) == "##..:...##");
}

TEST_CASE("Bins are of the failing pool at the failure, else of the largest at its peak") {
  Run run = recorded({refusal(32, bfc_pool({{60, -4}}), 64)});
  auto& pools = run.processes[0].pools;
  pools[0].peak = bfc_pool({{62, -2}});
  const PoolState driver = driver_pool({{5, nullptr}}, *pools[0].peak);
  pools.push_back({.identity = driver.pool, .peak = driver});
  CHECK(choose_snapshot(run, {}).state->in_use() == 60 * kMiB);
  CHECK(choose_snapshot(run, {.instant = Instant::kPeak}).state == &*pools[0].peak);
  CHECK_THROWS_AS(choose_snapshot(run, {.pool = "nothing"}), NotFound);
  CHECK_THROWS_AS(choose_snapshot(run, {.rank = 3}), NotFound);

  run.processes[0].failures.clear();
  CHECK(choose_snapshot(run, {}).state == &*pools[0].peak);
  CHECK(choose_snapshot(run, {.pool = "cuda:0"}).state == &*pools[1].peak);
  CHECK_THROWS_AS(choose_snapshot(run, {.instant = Instant::kFailure}), NotFound);
}

}  // namespace
}  // namespace oomtape
