// The texts of frames.h.
#include <fmt/format.h>
#include <re2/re2.h>

#include "analyzer/analysis/frame_traits.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

// People know their own files by name, except for the likes of __init__.py.
std::string brief_place_text(const Frame& frame) {
  const std::string place = place_text(frame);
  const std::string name(file_name(place));
  return frame.python && role_of(frame) == FrameRole::kUser && !name.starts_with("__") ? name
                                                                                       : place;
}

}  // namespace

std::string function_text(const Frame& frame) {
  if (frame.python) return frame.function;
  if (!frame.function.empty()) return bare_name(frame);
  return std::string(file_name(frame.module)) +
         (frame.offset ? fmt::format("+{:#x}", *frame.offset) : "");
}

std::string place_text(const Frame& frame) {
  if (frame.file.empty()) return frame.function.empty() ? "" : std::string(file_name(frame.module));
  static const RE2 installation(R"(^.*(?:site|dist)-packages[/\\])");
  std::string file = frame.python ? frame.file : std::string(file_name(frame.file));
  static const RE2 long_path(R"(^[^<]{20,}([/\\][^/\\]+[/\\][^/\\]+)$)");
  if (!RE2::Replace(&file, installation, "")) RE2::Replace(&file, long_path, "...\\1");
  return frame.line ? fmt::format("{}:{}", file, *frame.line) : file;
}

std::string line_name(const Frame& frame) {
  const std::string place = brief_place_text(frame);
  return function_text(frame) + (place.empty() ? "" : " (" + place + ")");
}

std::string function_name(const Frame& frame) {
  if (!frame.python && !frame.file.empty()) return function_text(frame);
  Frame anywhere = frame;
  anywhere.line.reset();
  return line_name(anywhere);
}

std::string frame_name(const Frame& frame) {
  return frame.python ? line_name(frame) : function_name(frame);
}

std::string call_text(const Frame& frame) {
  std::string place = brief_place_text(frame);
  if (frame.function == "<module>" && !place.empty()) return place;
  if (frame.function.empty()) return function_text(frame);
  return fmt::format("{}{}{}{}", function_text(frame), frame.function.starts_with('<') ? "" : "()",
                     place.empty()        ? ""
                     : frame.file.empty() ? " in "
                                          : " at ",
                     place);
}

std::string site_text(const Site& site, std::string_view before_caller) {
  std::vector<std::string> parts;
  if (const std::string name = well_known_name(site.stack); !name.empty()) return "for " + name;
  if (!site.op.empty()) parts.push_back(site.op);
  if (site.shape) parts.push_back(tensor_text(site));
  if (!parts.empty()) parts.front().insert(0, "for ");
  const Frame* frame = first_meaningful_frame(site.stack);
  if (parts.empty() && frame != nullptr && frame->python) {
    const std::string library = vendor_library(site.stack);
    if (!library.empty()) parts.push_back(fmt::format("{} {}", before_caller, library));
  }
  // An op says more than the library's function that runs it.
  if (frame != nullptr && (site.op.empty() || role_of(*frame) == FrameRole::kUser)) {
    parts.push_back(
        fmt::format("{} {}", parts.empty() ? before_caller : "from", call_text(*frame)));
  }
  return joined(parts, ", ");
}

}  // namespace oomtape
