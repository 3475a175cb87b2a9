#include "analyzer/input/symbols/symbolizer.h"

#include <cstdlib>

#include "analyzer/input/symbols/binary.h"

namespace oomtape {
namespace {

Frames placed(Frames frames, const ModuleFile& file, Address offset) {
  for (Frame& frame : frames) {
    frame.module = file.path;
    frame.offset = offset;
  }
  return frames;
}

}  // namespace

Symbolizer::Symbolizer() {
  // libdw would ask that server, and a report never goes to the network.
  unsetenv("DEBUGINFOD_URLS");
}

Symbolizer::~Symbolizer() = default;

const Symbolizer::Named& Symbolizer::name(const ModuleFile& file, Address offset) {
  Module& module = module_of(file);
  const std::scoped_lock lock(module.mutex);
  const auto [call, is_new] = module.calls.try_emplace(offset);
  if (is_new) {
    if (!module.binary) module.binary = std::make_unique<Binary>(file);
    call->second = {placed(module.binary->frames_at(offset), file, offset),
                    module.binary->problem()};
  }
  return call->second;
}

void Symbolizer::remember(const ModuleFile& file, Address offset, Frames frames) {
  Module& module = module_of(file);
  const std::scoped_lock lock(module.mutex);
  module.calls.try_emplace(offset, Named{placed(std::move(frames), file, offset)});
}

Symbolizer::Module& Symbolizer::module_of(const ModuleFile& file) {
  const std::scoped_lock lock(mutex_);
  return modules_[file];
}

}  // namespace oomtape
