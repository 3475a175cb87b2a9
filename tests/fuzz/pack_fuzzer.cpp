#include <zstd.h>

#include "analyzer/input/pack/pack_format.h"
#include "analyzer/input/pack/pack_reader.h"
#include "analyzer/input/run_record.h"
#include "tests/fuzz/exercise.h"

namespace oomtape {
namespace {

// Hardly any change to a compressed frame gets past its checksum. So an input is either a pack, or
// the contents of its frames with this between them.
constexpr std::string_view kBetweenFrames = "\nFRAME\n";

std::string pack_of(std::string_view contents) {
  const PackMark mark;
  std::string pack(reinterpret_cast<const char*>(&mark), sizeof mark);
  while (!contents.empty()) {
    const std::string_view content = contents.substr(0, contents.find(kBetweenFrames));
    std::string frame(ZSTD_compressBound(content.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), content.data(), content.size(), 1));
    pack += frame;
    contents.remove_prefix(std::min(contents.size(), content.size() + kBetweenFrames.size()));
  }
  return pack;
}

std::vector<Run> runs_in(std::string_view file) {
  Symbolizer symbolizer;
  const Pack pack = read_pack(file, "fuzz", &symbolizer);
  std::vector<Run> runs{{.sources = {{}}}};
  for (const PackedTape& tape : pack.tapes) {
    const TapeCopy copy = tape.unpack("fuzz");
    auto [id, process] = read_tape({copy.bytes}, "fuzz", {&symbolizer}, copy.sighting);
    runs[0].id = id;
    runs[0].processes.push_back(std::move(process));
  }
  attach_run_records(runs, pack.records);
  return runs;
}

}  // namespace
}  // namespace oomtape

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace oomtape;
  const std::string input = testing::expand_zeros(data, size);
  testing::exercise([&] { return runs_in(is_pack(input) ? input : pack_of(input)); });
  return 0;
}
