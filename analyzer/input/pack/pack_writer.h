// Writes a pack, one tape at a time, each after the symbols that it needs.
#pragma once

#include <zstd.h>

#include <iosfwd>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "analyzer/input/pack/redaction.h"
#include "analyzer/input/tape/tape_reader.h"
#include "proto/pack.pb.h"
#include "proto/tape.pb.h"

namespace oomtape {

// All of these throw InputError.
class PackWriter {
 public:
  PackWriter(std::ostream& out, Symbolizer& symbolizer, Redaction redaction = {});

  void add_records(const std::vector<observed::Record>& records);
  void add_symbols_of(std::string_view tape, const std::string& name);
  // Leaves `tape` as it went in.
  void add_tape(TapeCopy& tape, const std::string& name);
  void finish();

  // The calls that have been given symbols, by binary.
  [[nodiscard]] const std::map<ModuleFile, std::set<Address>>& calls() const { return calls_; }
  // Why others have not, as sentences.
  [[nodiscard]] const std::set<std::string>& problems() const { return problems_; }

 private:
  void add_symbols(const tape::Records& records, pack::Entry& entry);
  void write_frame(std::string_view bytes);

  std::ostream& out_;
  Symbolizer& symbolizer_;
  Redaction redaction_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::map<ModuleFile, std::set<Address>> calls_;
  std::set<std::string> problems_;
};

}  // namespace oomtape
