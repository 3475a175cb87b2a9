#include <thread>

#include "analyzer/input/input_error.h"
#include "analyzer/input/mapped_file.h"
#include "analyzer/input/tape/tape_image.h"
#include "tests/libshim/modelled_pool.h"
#include "tests/support/catch.h"

namespace oomtape::testing {
namespace {

// In parentheses where they are compared, so that Catch2 does not print thousands of chunks.
void check_end_and_peak(const Pool& pool, const ModelledPool& model) {
  CHECK(pool.allocations == model.allocations);
  CHECK(pool.peak_in_use == model.peak_in_use);
  CHECK((live_set(pool.end.value()) == model.live()));
  CHECK((live_set(pool.peak.value()) == model.at_peak()));
}

TEST_CASE("After 10 million events in a 1 MiB ring, the live set, peak and failure are exact") {
  ScratchTape tape(kMiB);
  ModelledPool busy(tape, "busy", 1);
  ModelledPool quiet(tape, "quiet", 2);
  busy.churn(2'000'000, 500);
  quiet.churn(20'000, 50);
  busy.churn(3'000, 1'500);  // the peak
  busy.churn(2'000'000, 500);
  const LiveSet busy_at_failure = busy.live();
  const LiveSet quiet_at_failure = quiet.live();
  tape.refuse(busy.pool, 123'456'789, tape.site("refused"), false);
  quiet.churn(500'000, 50);
  busy.churn(5'500'000, 500);

  const Process process = tape.read();
  CHECK(process.complete);
  CHECK(tape.size() <= kMiB);
  check_end_and_peak(process.pools.at(0), busy);
  check_end_and_peak(process.pools.at(1), quiet);
  REQUIRE(process.failures.size() == 1);
  const Failure& failure = process.failures[0];
  CHECK(failure.requested->bytes == 123'456'789);
  CHECK(failure.site->op == "refused");
  CHECK((live_set(failure.state.value()) == busy_at_failure));
  CHECK((live_set(failure.other_pools.at(0)) == quiet_at_failure));

  Bytes highest = 0;
  for (const Interval& interval : process.pools[0].timeline) {
    highest = std::max(highest, interval.most_in_use);
  }
  CHECK(highest == busy.peak_in_use);
  const Duration middle = (*process.last_seen - *process.started) / 2;
  const Time sought = tape.read({.seek = middle}).pools[0].sought.value().time.value();
  CHECK(sought <= *process.started + middle);
  CHECK(sought > *process.started + middle / 4);
}

TEST_CASE("Any seeded mix of ring sizes, live sets and refusals reads back as the model has it") {
  const std::uint64_t seed = GENERATE(range(0, 12));
  std::mt19937_64 random(seed);
  ScratchTape tape(256 * kKiB << random() % 4);
  ModelledPool model(tape, "pool", seed);
  std::map<Bytes, LiveSet> at_refusal;
  for (Bytes phase = 1; phase <= 6; ++phase) {
    model.churn(random() % 40'000, 1 + random() % (std::size_t{2} << random() % 12));
    at_refusal[phase] = model.live();
    tape.refuse(model.pool, phase, {}, false);
    if (random() % 3 == 0) model.free_all();
  }
  const Process process = tape.read();
  CAPTURE(seed);
  CHECK(process.complete);
  check_end_and_peak(process.pools.at(0), model);
  REQUIRE(process.failures.size() == at_refusal.size());
  for (const Failure& failure : process.failures) {
    CHECK((live_set(failure.state.value()) == at_refusal.at(failure.requested->bytes)));
  }
}

TEST_CASE("A birth time outlasts every wrap") {
  ScratchTape tape(256 * kKiB);
  ModelledPool model(tape, "pool", 3);
  shim::Pool::Held(model.pool).allocate({256, 1, 256}, {1, tape.site("weights")});
  const Chunk before = tape.read().pools.at(0).end->chunks.at(0);
  model.churn(300'000, 100);
  const Chunk after = tape.read().pools.at(0).end->chunks.at(0);
  CHECK(after.site->op == "weights");
  CHECK(after.born == before.born);
}

TEST_CASE("Of 10,000 refusals the first and the latest stay exact, and probes push out neither") {
  ScratchTape tape(2 * kMiB);
  ModelledPool model(tape, "pool", 4);
  std::map<Bytes, LiveSet> states;
  for (Bytes request = 1; request <= 10'000; ++request) {
    model.churn(50, 200);
    if (request == 1 || request == 10'000) states[request] = model.live();
    tape.refuse(model.pool, request, tape.site("server"), false);
  }
  for (int probe = 0; probe < 3'000; ++probe) {
    model.churn(200, 200);
    tape.refuse(model.pool, kGiB, tape.site("probe" + std::to_string(probe % 300)), true);
  }
  const Process process = tape.read();
  CHECK(process.complete);
  CHECK(tape.size() <= 2 * kMiB);
  CHECK(refusals(process.pools.at(0), false) == 10'000);
  CHECK(refusals(process.pools.at(0), true) == 3'000);
  for (const Failure& failure : process.failures) {
    if (const auto expected = states.extract(failure.requested->bytes)) {
      CHECK((live_set(failure.state.value()) == expected.mapped()));
    }
  }
  CHECK(states.empty());
}

TEST_CASE("Events take at most 12 bytes, checkpoints included, and libprotobuf knows every field") {
  constexpr std::uint64_t kEvents = 1'000'000;
  ScratchTape tape(64 * kMiB);
  ModelledPool model(tape, "pool", 5);
  model.churn(kEvents, 2'000);
  for (int i = 0; i < 30; ++i) tape.refuse(model.pool, kGiB, tape.site("refused"), false);

  const MappedFile file(tape.path());
  TapeImage image({file.bytes()}, "tape");
  std::uint64_t blocks = 0;
  for (const auto kind : {layout::ChainKind::kCatalog, layout::ChainKind::kSegment,
                          layout::ChainKind::kRefusal, layout::ChainKind::kTally}) {
    REQUIRE_FALSE(image.chains(kind).empty());
    for (const TapeChain* chain : image.chains(kind)) {
      for (std::size_t i = 0; i < chain->blocks.size(); ++i, ++blocks) {
        LoadedBlock loaded;
        REQUIRE(image.load(*chain, i, loaded));
        tape::Block& block = loaded.content;
        const std::size_t size = block.ByteSizeLong();
        block.DiscardUnknownFields();
        REQUIRE(block.ByteSizeLong() == size);
      }
    }
  }
  CHECK(blocks * layout::kBlockSize <= 12 * kEvents);
}

TEST_CASE("A tape that is being written and wrapped reads as one of the states that it was in") {
  constexpr Address kWindow = 100;
  ScratchTape tape(kMiB);
  shim::Pool& pool = tape.add_pool("pool");
  const shim::SiteId site = tape.site("op");
  const std::jthread writer([&](const std::stop_token& stop) {
    for (Address i = 1; !stop.stop_requested(); ++i) {
      shim::Pool::Held(pool).allocate({i * 256, 256, 256}, {1, site});
      if (i > kWindow) shim::Pool::Held(pool).free((i - kWindow) * 256, wire::KIND_PLAIN, {1});
    }
  });
  for (std::uint64_t allocations = 0, reads = 0; reads < 50 || allocations < 500'000; ++reads) {
    const Process process = tape.read();
    REQUIRE(process.complete);
    REQUIRE(process.fate == Fate::kRunning);
    allocations = process.pools.at(0).allocations.value();
    if (allocations <= kWindow) continue;
    const std::vector<Chunk>& chunks = process.pools[0].end->chunks;
    REQUIRE((chunks.size() == kWindow || chunks.size() == kWindow + 1));
    REQUIRE(chunks.back().address == allocations * 256);
    REQUIRE(chunks.front().address == (allocations - chunks.size() + 1) * 256);
  }
}

TEST_CASE("A tape cut anywhere gives a state that the pool was in, and says that it is cut") {
  ScratchTape tape(kMiB);
  ModelledPool model(tape, "pool", 6);
  std::map<std::pair<std::uint64_t, Bytes>, int> states = {{{0, 0}, 0}};
  for (int event = 0; event < 20'000; ++event) {
    model.churn(1, 100);
    states[{model.allocations, model.in_use}] = event;
  }
  const MappedFile file(tape.path());
  int latest = 0;
  for (std::size_t size = 100; size < file.bytes().size(); size += 1'777) {
    const Process process = read_tape({file.bytes().substr(0, size)}, "cut.tape", {}).process;
    REQUIRE_FALSE(process.complete);
    REQUIRE(process.notes.back().starts_with("cut.tape is truncated"));
    if (process.pools.empty()) continue;
    const Pool& pool = process.pools[0];
    const int event = states.at({pool.allocations.value(), pool.end->in_use()});
    REQUIRE(event >= latest);
    latest = event;
  }
  CHECK(latest > 19'000);
  CHECK_THROWS_AS(read_tape({file.bytes().substr(0, 20)}, "cut.tape", {}), InputError);
}

}  // namespace
}  // namespace oomtape::testing
