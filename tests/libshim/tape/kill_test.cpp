#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <random>
#include <set>

#include "tests/libshim/churn_ledger.h"
#include "tests/libshim/scratch_tape.h"
#include "tests/support/catch.h"

namespace oomtape::testing {
namespace {

// Returns the job's wait status.
int run_and_kill(const std::string& directory, const ChurnLedger& ledger, int seed) {
  std::array<std::string, 6> words = {CHURN_JOB,
                                      directory + "/ledger",
                                      std::to_string(seed),
                                      std::string("LD_PRELOAD=") + SHIM,
                                      "OOMTAPE_DIR=" + directory,
                                      "OOMTAPE_SIZE=256K"};
  const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data()};
  std::vector<char*> environment = {words[3].data(), words[4].data(), words[5].data()};
  for (char** variable = environ; environment.back() != nullptr; ++variable) {
    environment.push_back(*variable);
  }
  pid_t job = 0;
  REQUIRE(posix_spawn(&job, CHURN_JOB, nullptr, nullptr, arguments.data(), environment.data()) ==
          0);
  // The ring wraps every few thousand allocations. One kill in five comes before the first wrap.
  const std::uint64_t allocations = 1 + std::mt19937(seed)() % (seed % 5 == 0 ? 5'000 : 60'000);
  int status = 0;
  while (ledger.finished_allocations < allocations) {
    if (waitpid(job, &status, WNOHANG) == job) return status;
    usleep(100);
  }
  kill(job, SIGKILL);
  waitpid(job, &status, 0);
  return status;
}

void check_against(const ChurnLedger& ledger, const Pool& pool) {
  std::map<Address, Bytes> unexplained;
  for (const Chunk& chunk : pool.end.value().chunks) unexplained[chunk.address] = chunk.size;
  std::multiset<Bytes> in_flight;
  for (const auto& slots : ledger.slots) {
    for (const ChurnLedger::Slot& slot : slots) {
      if (slot.state == ChurnLedger::kLive) {
        const auto recorded = unexplained.extract(slot.address);
        REQUIRE((recorded && recorded.mapped() == slot.size));
      } else if (slot.state != ChurnLedger::kEmpty) {
        in_flight.insert(slot.size);
      }
    }
  }
  for (const auto& [address, size] : unexplained) REQUIRE(in_flight.extract(size));
  REQUIRE(pool.allocations >= ledger.finished_allocations.load());
  REQUIRE(pool.allocations <= ledger.finished_allocations + ChurnLedger::kThreads);
  REQUIRE(pool.peak.value().in_use() == pool.peak_in_use);
}

TEST_CASE("SIGKILL at any instant loses no finished call, and gives no wrong live set", "[kill]") {
  const char* wanted = std::getenv("OOMTAPE_KILLS");
  for (int seed = 0; seed < (wanted != nullptr ? std::stoi(wanted) : 100); ++seed) {
    CAPTURE(seed);
    const ScratchDirectory directory;
    ChurnLedger* ledger = ChurnLedger::map((directory.path() + "/ledger").c_str());
    const int status = run_and_kill(directory.path(), *ledger, seed);
    REQUIRE((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    std::filesystem::remove(directory.path() + "/ledger");

    const Process process =
        read_tape_file(std::filesystem::directory_iterator(directory.path())->path(), {}).process;
    CAPTURE(process.notes);
    REQUIRE(process.complete);
    REQUIRE(process.fate == Fate::kVanished);
    check_against(*ledger, process.pools.at(0));
    for (const Failure& failure : process.failures) REQUIRE(failure.state);
    munmap(ledger, sizeof *ledger);
  }
}

}  // namespace
}  // namespace oomtape::testing
