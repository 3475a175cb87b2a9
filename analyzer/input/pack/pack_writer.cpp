#include "analyzer/input/pack/pack_writer.h"

#include <filesystem>
#include <ostream>
#include <thread>

#include "analyzer/input/input_error.h"
#include "analyzer/input/pack/pack_format.h"
#include "analyzer/input/tape/site_table.h"
#include "analyzer/input/tape/tape_image.h"

namespace oomtape {

PackWriter::PackWriter(std::ostream& out, Symbolizer& symbolizer, Redaction redaction)
    : out_(out), symbolizer_(symbolizer), redaction_(redaction) {
  const PackMark mark;
  out_.write(reinterpret_cast<const char*>(&mark), sizeof mark);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_nbWorkers,
                         static_cast<int>(std::thread::hardware_concurrency()));
}

void PackWriter::add_records(const std::vector<observed::Record>& records) {
  pack::Entry entry;
  entry.mutable_records()->Add(records.begin(), records.end());
  write_frame(entry.SerializeAsString());
}

void PackWriter::add_symbols_of(std::string_view tape, const std::string& name) {
  TapeImage image({tape}, name);
  pack::Entry entry;
  add_symbols(image.catalog(), entry);
  for (const TapeChain* signal : image.chains(layout::ChainKind::kSignal)) {
    add_symbols(image.records(*signal), entry);
  }
  if (!entry.modules().empty()) write_frame(entry.SerializeAsString());
}

void PackWriter::add_symbols(const tape::Records& records, pack::Entry& entry) {
  for (const auto& [file, offsets] : calls_in(records)) {
    pack::Module symbols;
    for (const Address offset : offsets) {
      const Symbolizer::Named& named = symbolizer_.name(file, offset);
      if (!named.problem.empty()) problems_.emplace(named.problem);
      if (!named.problem.empty() || !calls_[file].insert(offset).second) continue;
      pack::Call& call = *symbols.add_calls();
      call.set_offset(offset);
      for (const Frame& each : named.frames) {
        pack::Place& place = *call.add_places();
        place.set_function(each.function);
        place.set_file(redaction_.path(each.file));
        place.set_line(each.line.value_or(0));
      }
    }
    if (symbols.calls().empty()) continue;
    symbols.set_path(redaction_.path(file.path));
    symbols.set_build_id(file.build_id);
    symbols.set_file_size(file.size);
    *entry.add_modules() = std::move(symbols);
  }
}

void PackWriter::add_tape(TapeCopy& tape, const std::string& name) {
  add_symbols_of(tape.bytes, name);
  const tape::Header header = TapeImage::read_header(tape.bytes, name);
  pack::Entry entry;
  pack::Tape& facts = *entry.mutable_tape();
  facts.set_name(std::filesystem::path(name).filename());
  facts.set_run_id(header.run_id());
  facts.set_host(header.host());
  facts.set_time(tape.sighting.time.time_since_epoch().count());
  facts.set_running(tape.sighting.running);
  facts.set_remote(tape.sighting.remote);
  write_frame(entry.SerializeAsString());
  redaction_.apply(tape.bytes, name);
  write_frame(tape.bytes);
}

void PackWriter::finish() {
  pack::Entry entry;
  entry.set_last(true);
  write_frame(entry.SerializeAsString());
}

void PackWriter::write_frame(std::string_view bytes) {
  const std::size_t room = ZSTD_compressBound(bytes.size());
  const auto frame = std::make_unique_for_overwrite<char[]>(room);
  const std::size_t size =
      ZSTD_compress2(context_.get(), frame.get(), room, bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw InputError("the pack", ZSTD_getErrorName(size));
  out_.write(frame.get(), static_cast<std::streamsize>(size));
}

}  // namespace oomtape
