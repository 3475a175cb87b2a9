#include "analyzer/model/stack.h"

#include <utility>

namespace oomtape {

Stack::Stack(Frames frames) {
  const auto owner = std::make_shared<const Frames>(std::move(frames));
  std::vector<const Frame*> pointers;
  pointers.reserve(owner->size());
  for (const Frame& frame : *owner) pointers.push_back(&frame);
  *this = Stack(std::move(pointers), owner);
}

Stack::Stack(std::vector<const Frame*> frames, std::shared_ptr<const void> owner) {
  const auto both = std::make_shared<std::pair<decltype(frames), decltype(owner)>>(
      std::move(frames), std::move(owner));
  frames_ = both->first;
  owner_ = both;
}

std::string_view file_name(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

}  // namespace oomtape
