// Which frames of a stack mean something to the person who wrote the job.
#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/model/site.h"

namespace oomtape {

enum class FrameRole {
  kNoise,    // ours, the driver's, an allocator's, a wrapper's, a thread pool's, the interpreter's
  kLibrary,  // an installed package or a known library
  kUser,
};

FrameRole role_of(const Frame& frame);

// The function without its parameters and template arguments; else the module and offset.
std::string function_text(const Frame& frame);
// "train.py:95" or "libcudnn.so.8"; empty where neither is known.
std::string place_text(const Frame& frame);

// "evaluate (train.py:95)"
std::string line_name(const Frame& frame);
// "evaluate (train.py)", or a native function's name.
std::string function_name(const Frame& frame);
// The line for Python, whose functions are often long; else the function.
std::string frame_name(const Frame& frame);
// For a sentence: "evaluate() at train.py:95".
std::string call_text(const Frame& frame);
// The same for a whole site: "for conv1, [32,64] float, from evaluate() at train.py:95".
// `before_caller` replaces "from" where the caller is all that is known.
std::string site_text(const Site& site, std::string_view before_caller = "from");

// The user's own Python frames, or else their native ones; innermost first.
std::vector<const Frame*> user_frames(const Stack& stack);

// Equal for sites with the same user's frames, and ops that differ only in their numbers: a loop
// that adds to a graph makes Const_1, Const_2 and so on. It is not text to show.
std::string origin_of(const Site& site);

// The innermost line of the user's own Python, else the innermost frame that is not noise; null
// where there is neither. An allocator's or a wrapper's frames are passed over.
const Frame* first_meaningful_frame(const Stack& stack);
// The next of the user's frames outwards from that one, or null.
const Frame* users_caller(const Stack& stack);

// At most `most` frames that tell the story, innermost first: where the request was made, then the
// user's own frames, or the libraries' if there are none.
std::vector<const Frame*> telling_frames(const Stack& stack, std::size_t most);

bool is_fusion_buffer(const Stack& stack);
// For a buffer that users know by name, and not by its stack: "Horovod's fusion buffer"; else
// empty.
std::string well_known_name(const Stack& stack);
// The innermost known library, unless that is a framework; else empty.
std::string vendor_library(const Stack& stack);
// "cuDNN", "NCCL" and the like for the innermost known library on the stack; else the file name of
// the first meaningful frame's module; else empty.
std::string library_of(const Stack& stack);

// The innermost frame that shows prediction or evaluation, unless one nearer shows training.
const Frame* prediction_frame(const Stack& stack);

// Which passes over a model's layers or parameters a stack is inside: forward, backward, an
// optimizer's, or building and loading.
using Passes = std::bitset<4>;
Passes passes_of(const Stack& stack);

}  // namespace oomtape
