// A tape's catalog as the model's sites. Only those that are asked for are given symbols.
#pragma once

#include <deque>
#include <future>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "analyzer/input/symbols/symbolizer.h"
#include "analyzer/input/tape/python_frames.h"
#include "analyzer/model/trace.h"
#include "proto/tape.pb.h"

namespace oomtape {

// The offsets that a catalog, or a signal's records, have in one binary.
struct ModuleCalls {
  ModuleFile file;
  std::vector<Address> offsets;
};

std::vector<ModuleCalls> calls_in(const tape::Records& records);

class SiteTable {
 public:
  // Both outlive this. Without a symbolizer, frames have only a module and an offset.
  SiteTable(const tape::Records& catalog, Symbolizer* symbolizer);

  // Null for 0, and for an id that the catalog lacks.
  SiteRef site(std::uint64_t id);

  // For a caller that will ask for most sites, and has other work to do. Between these two calls,
  // other threads read the binaries, and sites have no stacks yet.
  void read_symbols_ahead();
  void await_symbols();

  std::optional<Shape> shape(const tape::Site& site);

  // Whether such an id has been asked for.
  [[nodiscard]] bool has_gaps() const { return has_gaps_; }
  // Why some of the frames so far have no names.
  [[nodiscard]] const std::set<std::string>& problems() const { return problems_; }

 private:
  template <class Entry>
  using Entries = google::protobuf::RepeatedPtrField<Entry>;

  template <class Entry>
  const Entry* find(const Entries<Entry>& entries, std::uint64_t id);
  std::string text(std::uint32_t id);
  Stack stack_of(const tape::Site& site);
  const NativeCall& native_call(std::uint32_t frame_id);
  PythonCalls python_calls(const tape::Stack& stack);
  const Frame& python_frame(const tape::PythonFrame& frame);
  Frames frames_at(const tape::Frame& frame, const tape::Module* module);

  const tape::Records& catalog_;
  Symbolizer* symbolizer_;
  std::shared_ptr<std::deque<Frames>> frames_ = std::make_shared<std::deque<Frames>>();
  // These are by id, and empty until they are asked for.
  std::vector<std::shared_ptr<Site>> sites_;
  std::vector<NativeCall> native_calls_;
  std::vector<const Frame*> python_frames_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, bool>, Stack> stacks_;
  std::set<std::string> problems_;
  bool has_gaps_ = false;
  std::future<void> ahead_;
};

}  // namespace oomtape
