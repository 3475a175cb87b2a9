#include "analyzer/input/symbols/symbolizer.h"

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

Symbolizer::Symbolizer() = default;
Symbolizer::~Symbolizer() = default;

const Symbolizer::Named& Symbolizer::name(const ModuleFile& file, Address offset) {
  const std::scoped_lock lock(mutex_);
  Module& module = modules_[file];
  const auto [call, is_new] = module.calls.try_emplace(offset);
  if (is_new) {
    if (!module.binary) module.binary = std::make_unique<Binary>(file);
    call->second = {placed(module.binary->frames_at(offset), file, offset),
                    module.binary->problem()};
  }
  return call->second;
}

void Symbolizer::remember(const ModuleFile& file, Address offset, Frames frames) {
  const std::scoped_lock lock(mutex_);
  modules_[file].calls.try_emplace(offset, Named{placed(std::move(frames), file, offset)});
}

}  // namespace oomtape
