// What one frame is, by its names. Each answer is kept with the frame.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/analysis/frames.h"

namespace oomtape {

// Without parameters, template arguments and return type.
const std::string& bare_name(const Frame& frame);
// "cuDNN", "PyTorch" and the like; else empty.
std::string_view known_library(const Frame& frame);
// An allocator above the driver's, or what is named like a wrapper around one.
bool is_allocator(const Frame& frame);
// The same for a function in Python, by the last part of its name.
bool is_python_allocator(const Frame& frame);
Passes passes_of(const Frame& frame);

enum class Purpose { kUnknown, kTraining, kPrediction };
Purpose purpose_of(const Frame& frame);

// Equal for frames of the same function, file and line, in any run.
std::uint32_t line_id(const Frame& frame);

}  // namespace oomtape
