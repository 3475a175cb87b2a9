#include "analyzer/analysis/frames.h"

#include <re2/re2.h>

#include <algorithm>
#include <span>

#include "analyzer/analysis/frame_traits.h"

namespace oomtape {
namespace {

using FrameSpan = std::span<const Frame* const>;

constexpr std::size_t kMostAllocatorHelpers = 2;

bool is_a_framework(std::string_view library) {
  return library == "PyTorch" || library == "TensorFlow";
}

// A statically linked runtime's own frames have no names, and look like the program's.
FrameSpan outside_runtime(const Stack& stack) {
  FrameSpan rest = stack.pointers();
  const auto end = rest.end();
  for (auto frame = rest.begin(); frame != end; ++frame) {
    if ((*frame)->function.empty()) continue;
    if (role_of(**frame) != FrameRole::kNoise) break;
    if ((*frame)->function.starts_with("cuda")) rest = {frame, end};
  }
  // What an allocator calls to get more, such as PinnedPool::extend, is part of the allocator.
  std::size_t helpers = 0;
  for (auto frame = rest.begin(); frame != end && helpers <= kMostAllocatorHelpers; ++frame) {
    if (is_allocator(**frame)) return {frame, end};
    if (role_of(**frame) != FrameRole::kNoise) ++helpers;
  }
  return rest;
}

bool is_users(const Frame* frame) { return role_of(*frame) == FrameRole::kUser; }
bool is_users_python(const Frame* frame) { return frame->python && is_users(frame); }

// From the first meaningful frame outwards.
FrameSpan meaningful_part(const Stack& stack) {
  const FrameSpan all = stack.pointers();
  auto wrapper = all.end();
  for (auto frame = all.begin(); frame != all.end(); ++frame) {
    if (!is_users_python(*frame)) continue;
    if (!is_python_allocator(**frame)) return {frame, all.end()};
    wrapper = frame;
  }
  if (wrapper != all.end()) return {wrapper, all.end()};
  const FrameSpan rest = outside_runtime(stack);
  const auto tells = [](const Frame* frame) { return role_of(*frame) != FrameRole::kNoise; };
  return {std::ranges::find_if(rest, tells), rest.end()};
}

}  // namespace

std::vector<const Frame*> user_frames(const Stack& stack) {
  std::vector<const Frame*> frames;
  frames.reserve(stack.size());
  std::ranges::copy_if(stack.pointers(), std::back_inserter(frames), is_users_python);
  if (frames.empty()) {
    std::ranges::copy_if(outside_runtime(stack), std::back_inserter(frames), is_users);
  }
  return frames;
}

std::string origin_of(const Site& site) {
  static const RE2 number(R"(_\d+\b)");
  std::string origin = site.op;
  if (!origin.empty()) RE2::GlobalReplace(&origin, number, "");
  std::vector<const Frame*> frames = user_frames(site.stack);
  if (frames.empty() && origin.empty()) frames = telling_frames(site.stack, site.stack.size());
  origin.insert(0, std::to_string(frames.size()) + ' ');
  for (const Frame* frame : frames) {
    const std::uint32_t id = line_id(*frame);
    origin.append(reinterpret_cast<const char*>(&id), sizeof id);
  }
  return origin;
}

const Frame* first_meaningful_frame(const Stack& stack) {
  const FrameSpan part = meaningful_part(stack);
  return part.empty() ? nullptr : part.front();
}

const Frame* users_caller(const Stack& stack) {
  const FrameSpan part = meaningful_part(stack);
  if (part.empty()) return nullptr;
  const auto caller = std::find_if(part.begin() + 1, part.end(),
                                   is_users_python(part.front()) ? is_users_python : is_users);
  return caller != part.end() ? *caller : nullptr;
}

std::vector<const Frame*> telling_frames(const Stack& stack, std::size_t most) {
  const FrameSpan rest = outside_runtime(stack);
  std::vector<std::size_t> chosen;
  std::vector<std::size_t> spare;
  const Frame* first = first_meaningful_frame(stack);
  const bool in_python = first != nullptr && first->python;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    const FrameRole role = role_of(*rest[i]);
    if (role == FrameRole::kNoise) continue;
    // Under the user's Python, which of a framework's native helpers allocated says nothing more.
    if (in_python && is_a_framework(known_library(*rest[i]))) continue;
    (role == FrameRole::kUser || chosen.empty() ? chosen : spare).push_back(i);
  }
  // Without a frame of the user's, the libraries' are all there is to go by.
  if (chosen.size() < 2) chosen.insert(chosen.end(), spare.begin(), spare.end());
  chosen.resize(std::min(chosen.size(), most));
  std::ranges::sort(chosen);
  std::vector<const Frame*> frames;
  frames.reserve(chosen.size());
  for (const std::size_t i : chosen) frames.push_back(rest[i]);
  return frames;
}

bool is_fusion_buffer(const Stack& stack) {
  return std::ranges::any_of(stack, [](const Frame& frame) {
    return frame.function.starts_with("horovod::common::FusionBufferManager::");
  });
}

std::string well_known_name(const Stack& stack) {
  return is_fusion_buffer(stack) ? "Horovod's fusion buffer" : "";
}

std::string vendor_library(const Stack& stack) {
  for (const Frame& frame : stack) {
    if (const std::string_view library = known_library(frame); !library.empty()) {
      return std::string(is_a_framework(library) ? "" : library);
    }
  }
  return "";
}

std::string library_of(const Stack& stack) {
  for (const Frame* frame : outside_runtime(stack)) {
    if (const std::string_view library = known_library(*frame); !library.empty())
      return std::string(library);
    if (!frame->python && role_of(*frame) != FrameRole::kNoise)
      return std::string(file_name(frame->module));
  }
  return "";
}

const Frame* prediction_frame(const Stack& stack) {
  for (const Frame& frame : stack) {
    if (purpose_of(frame) == Purpose::kTraining) break;
    if (purpose_of(frame) == Purpose::kPrediction) return &frame;
  }
  return nullptr;
}

Passes passes_of(const Stack& stack) {
  Passes passes;
  for (const Frame& frame : stack) passes |= passes_of(frame);
  return passes;
}

}  // namespace oomtape
