#include <algorithm>
#include <map>
#include <random>
#include <string>

#include "libshim/base/address_map.h"
#include "libshim/base/fingerprint_table.h"
#include "libshim/base/guarded_call.h"
#include "libshim/base/secrets.h"
#include "tests/support/catch.h"

namespace oomtape::shim {
namespace {

// Arguments are separated by bars.
std::string masked(std::string command) {
  std::replace(command.begin(), command.end(), '|', '\0');
  mask_secrets(command);
  std::replace(command.begin(), command.end(), '\0', '|');
  return command;
}

TEST_CASE("Secrets on a command line are masked") {
  CHECK(masked("train|--api-key|abc def|--lr|1|") == "train|--api-key|*******|--lr|1|");
  CHECK(masked("train|--HF_TOKEN=a b|x|") == "train|--HF_TOKEN=***|x|");
  CHECK(masked("tao|-k|nvidia_tlt|") == "tao|-k|**********|");
  CHECK(masked("train|db.password=hunter2|") == "train|db.password=*******|");
  CHECK(masked("sh|-c|train --token abc --lr 1|") == "sh|-c|train --token *** --lr 1|");
  CHECK(masked("train|{\"secret\": \"a b\", \"n\": 1}|") ==
        "train|{\"secret\": \"***\", \"n\": 1}|");
  CHECK(masked("get|https://me:pw@host/data?sig=x|y|") == "get|https://*****@host/data?*****|y|");
  CHECK(masked("login|hf_ABCDEFGHIJ0123456789|") == "login|***********************|");
  CHECK(masked("get|-H|Authorization: Bearer abc|") == "get|-H|Authorization: **********|");
}

TEST_CASE("Ordinary arguments are left as they are") {
  for (const char* command :
       {"python|train.py|--max_tokens|512|--tokenizer=gpt2|", "run|key|value|",
        "train|--use-auth|--batch|8|", "read|s3://bucket/path|--key"}) {
    CHECK(masked(command) == command);
  }
}

TEST_CASE("An AddressMap agrees with std::map, also when entries are erased during a visit") {
  std::mt19937_64 random(7);
  AddressMap<std::uint64_t> table;
  std::map<std::uint64_t, std::uint64_t> model;
  for (int round = 0; round < 100; ++round) {
    for (int i = 0; i < 500; ++i) {
      const std::uint64_t key = (1 + random() % 3'000) * 256;
      if (random() % 3 == 0) {
        table.erase(key);
        model.erase(key);
      } else {
        table.put(key, model[key] = random());
      }
    }
    table.for_each([&](std::uint64_t key, std::uint64_t value) {
      if (value % 4 == 0) table.erase(key);
    });
    std::erase_if(model, [](const auto& entry) { return entry.second % 4 == 0; });
    std::map<std::uint64_t, std::uint64_t> found;
    table.for_each([&](std::uint64_t key, std::uint64_t) { found[key] = *table.find(key); });
    REQUIRE((found == model && table.size() == model.size()));
  }
}

TEST_CASE("A FingerprintTable keeps what it is given as it grows, and never gives a wrong word") {
  FingerprintTable table;
  const auto remembered = [&](std::uint64_t count) {
    for (std::uint64_t i = 1; i <= count; ++i) table.get(mix(i, 1), [&] { return i; });
    std::uint64_t found = 0;
    std::uint64_t wrong = 0;
    for (std::uint64_t i = 1; i <= 2 * count; ++i) {
      const std::uint64_t word = table.find(mix(i, 1));
      found += word == i ? 1 : 0;
      wrong += word != i && word != 0 ? 1 : 0;
    }
    REQUIRE(wrong == 0);
    return found;
  };
  CHECK(remembered(10'000) > 9'950);
  CHECK(remembered(300'000) > 60'000);
  table.put(mix(1, 1), 7);
  CHECK(table.find(mix(1, 1)) == 7);
}

TEST_CASE("An exception through guarded calls undoes each, innermost first") {
  std::string order;
  const auto inner = [&] { guarded_call([] { throw 1; }, [&] { order += "inner "; }); };
  CHECK_THROWS_AS(guarded_call(inner, [&] { order += "outer"; }), int);
  guarded_call([] {}, [&] { order += " not needed"; });
  CHECK(order == "inner outer");
}

}  // namespace
}  // namespace oomtape::shim
