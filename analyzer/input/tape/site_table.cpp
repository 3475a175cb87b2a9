#include "analyzer/input/tape/site_table.h"

#include <re2/re2.h>

#include <algorithm>
#include <span>
#include <utility>

#include "analyzer/model/parallel.h"

namespace oomtape {
namespace {

// What the shim keeps of a stack. A Python stack may have a mark for its cut besides.
constexpr std::size_t kMostFrames = 256;

// The bound keeps a damaged catalog from multiplying itself in memory.
std::span<const std::uint32_t> frame_ids(const tape::Stack* stack) {
  if (stack == nullptr) return {};
  return {stack->frames().data(), std::min<std::size_t>(stack->frames_size(), kMostFrames + 1)};
}

std::optional<std::vector<std::int64_t>> parse_shape(const std::string& text) {
  static const RE2 dimension(R"([\[,] ?(\d{1,18}))");
  if (text.empty()) return {};
  re2::StringPiece rest(text);
  std::vector<std::int64_t> shape;
  for (std::int64_t extent = 0; RE2::Consume(&rest, dimension, &extent);) shape.push_back(extent);
  return rest == "]" || text == "[]" ? std::optional(shape) : std::nullopt;
}

ModuleFile file_of(const tape::Module& module) {
  return {module.path(), module.build_id(), module.file_size()};
}

Address call_offset(const tape::Frame& frame, const tape::Module& module) {
  return frame.address() - module.bias() - 1;
}

}  // namespace

std::vector<ModuleCalls> calls_in(const tape::Records& records) {
  std::map<std::uint32_t, std::vector<const tape::Frame*>> frames;
  for (const tape::Frame& frame : records.frames()) frames[frame.module()].push_back(&frame);
  std::vector<ModuleCalls> modules;
  for (const tape::Module& module : records.modules()) {
    ModuleCalls& calls = modules.emplace_back(ModuleCalls{file_of(module)});
    for (const tape::Frame* frame : std::exchange(frames[module.id()], {})) {
      calls.offsets.push_back(call_offset(*frame, module));
    }
  }
  return modules;
}

SiteTable::SiteTable(const tape::Records& catalog, Symbolizer* symbolizer)
    : catalog_(catalog),
      symbolizer_(symbolizer),
      sites_(catalog.sites_size() + 1),
      native_calls_(catalog.frames_size() + 1),
      python_frames_(catalog.python_frames_size() + 1) {}

// Each table is written in the order of its ids.
template <class Entry>
const Entry* SiteTable::find(const Entries<Entry>& entries, std::uint64_t id) {
  if (id == 0) return nullptr;
  if (id <= static_cast<std::uint64_t>(entries.size())) {
    const Entry& entry = entries[static_cast<int>(id - 1)];
    if (entry.id() == id) return &entry;
  }
  has_gaps_ = true;
  return nullptr;
}

SiteRef SiteTable::site(std::uint64_t id) {
  if (id < sites_.size() && sites_[id]) return sites_[id];
  const tape::Site* entry = find(catalog_.sites(), id);
  if (entry == nullptr) return nullptr;
  return sites_[id] =
             std::make_shared<Site>(Site{.stack = ahead_.valid() ? Stack() : stack_of(*entry),
                                         .op = text(entry->op()),
                                         .shape = shape(*entry),
                                         .dtype = text(entry->dtype())});
}

void SiteTable::await_symbols() {
  if (!ahead_.valid()) return;
  ahead_.get();
  for (std::size_t id = 1; id < sites_.size(); ++id) {
    if (sites_[id]) sites_[id]->stack = stack_of(*find(catalog_.sites(), id));
  }
}

void SiteTable::read_symbols_ahead() {
  if (symbolizer_ == nullptr) return;
  ahead_ = std::async([this] {
    const std::vector<ModuleCalls> modules = calls_in(catalog_);
    for_each_index(modules.size(), [&](std::size_t index) {
      const auto& [file, offsets] = modules[index];
      for (const Address offset : offsets) symbolizer_->name(file, offset);
    });
  });
}

std::optional<Shape> SiteTable::shape(const tape::Site& site) {
  return parse_shape(text(site.shape()));
}

std::string SiteTable::text(std::uint32_t id) {
  const tape::Text* entry = find(catalog_.texts(), id);
  return entry != nullptr ? entry->text() : "";
}

Stack SiteTable::stack_of(const tape::Site& site) {
  const auto [known, is_new] =
      stacks_.try_emplace({site.stack(), site.python_stack(), site.published()});
  if (!is_new) return known->second;
  const tape::Stack* python = find(catalog_.python_stacks(), site.python_stack());
  const auto ids = frame_ids(find(catalog_.stacks(), site.stack()));
  // The interpreter's frames stay unless there are Python frames to stand in for them.
  const bool keeps_all = python == nullptr || site.published();
  std::vector<NativeCall> native;
  native.reserve(ids.size());
  for (const std::uint32_t id : ids) {
    const bool is_known = id != 0 && id < native_calls_.size() && !native_calls_[id].frames.empty();
    native.push_back(is_known ? native_calls_[id] : native_call(id));
    if (keeps_all) native.back().role = NativeRole::kOther;
  }
  return known->second = {merge_frames(native, native.size() >= kMostFrames,
                                       python != nullptr ? python_calls(*python) : PythonCalls{}),
                          frames_};
}

const NativeCall& SiteTable::native_call(std::uint32_t frame_id) {
  const tape::Frame* frame = find(catalog_.frames(), frame_id);
  NativeCall& call = native_calls_[frame != nullptr ? frame_id : 0];
  if (!call.frames.empty()) return call;
  const tape::Module* module = find(catalog_.modules(), frame != nullptr ? frame->module() : 0);
  call.frames = frames_->emplace_back(frame != nullptr ? frames_at(*frame, module) : Frames(1));
  const tape::Evaluator& evaluator = catalog_.evaluator();
  if (module != nullptr && module->id() == evaluator.module()) {
    call.role = interpreter_role(call.frames.back(), evaluator.begin() < frame->address() &&
                                                         frame->address() <= evaluator.end());
  }
  return call;
}

PythonCalls SiteTable::python_calls(const tape::Stack& stack) {
  PythonCalls python;
  bool in_call = false;
  bool cut = false;
  for (const std::uint32_t id : frame_ids(&stack)) {
    const tape::PythonFrame* frame = find(catalog_.python_frames(), id);
    cut = cut || frame == nullptr;
    if (frame == nullptr) continue;
    if (!cut && !in_call) python.calls.emplace_back();
    in_call = !frame->entry();
    if (frame->file() == 0 && frame->function() == 0) continue;
    (cut ? python.beyond_cut : python.calls.back()).push_back(&python_frame(*frame));
  }
  return python;
}

const Frame& SiteTable::python_frame(const tape::PythonFrame& frame) {
  const Frame*& known = python_frames_[frame.id()];
  if (known == nullptr) {
    const auto line = static_cast<int>(frame.line());
    frames_->push_back({{.function = text(frame.function()),
                         .file = text(frame.file()),
                         .line = line > 0 ? std::optional(line) : std::nullopt,
                         .python = true}});
    known = frames_->back().data();
  }
  return *known;
}

Frames SiteTable::frames_at(const tape::Frame& frame, const tape::Module* module) {
  if (module == nullptr) return {{.offset = frame.address()}};
  const Address offset = call_offset(frame, *module);
  if (symbolizer_ == nullptr) return {{.module = module->path(), .offset = offset}};
  const Symbolizer::Named& named = symbolizer_->name(file_of(*module), offset);
  if (!named.problem.empty()) problems_.emplace(named.problem);
  return named.frames;
}

}  // namespace oomtape
