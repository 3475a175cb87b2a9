#include "analyzer/analysis/frames.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

using FrameSpan = std::span<const Frame* const>;

constexpr std::size_t kMostAllocatorHelpers = 2;

std::string base_name(const std::string& path) { return std::string(file_name(path)); }

// Drops what is inside brackets, and the return type that a template's name starts with.
std::string strip_name(std::string name) {
  static const RE2 anonymous(R"(\(anonymous namespace\)::| \[clone [^\]]*\]|\[abi:\w+\])");
  static const RE2 operator_sign(R"(operator(?:\(\)|<<=?|>>=?|<=>|<=|>=|->|<|>))");
  static const RE2 return_type(R"(^(?:[\w:*&]+ )+([\w~{]))");
  static const RE2 qualifier(R"( (?:const|&&?))");
  RE2::GlobalReplace(&name, anonymous, "");
  RE2::GlobalReplace(&name, operator_sign, "operator");
  std::string bare;
  int depth = 0;
  for (const char c : name) {
    if (c == '<' || c == '(') {
      ++depth;
    } else if ((c == '>' || c == ')') && depth > 0) {
      --depth;
    } else if (depth == 0) {
      bare += c;
    }
  }
  RE2::GlobalReplace(&bare, qualifier, "");
  if (bare.find("operator ") == std::string::npos) RE2::Replace(&bare, return_type, "\\1");
  return bare.empty() ? name : bare;
}

// A job's stacks repeat a few hundred functions many thousand times, and the patterns are slow.
template <auto kAnswer>
const auto& remembered(const std::string& text) {
  thread_local std::unordered_map<std::string, decltype(kAnswer(text))> answers;
  const auto known = answers.find(text);
  return known != answers.end() ? known->second : answers[text] = kAnswer(text);
}

const std::string& bare_name(const std::string& name) { return remembered<strip_name>(name); }

bool is_noise_module(const std::string& module) {
  static const RE2 noise(
      R"((?:liboomtape|libcuda|libcudart|libnvidia-\w+|libc|libpthread|libdl|libstdc\+\+|)"
      R"(libc\+\+|libgcc_s|libffi|_ctypes|ld-linux|libpython\d|libc10|libc10_cuda|linux-vdso))"
      R"((?:[.-].*)?|python[\d.]*m?)");
  return RE2::FullMatch(base_name(module), noise);
}

// Allocators, and what is named like a wrapper around one.
bool is_allocator(const std::string& name) {
  static const RE2 allocator(
      R"(Allocator\w*::|allocator::|^(?:\w+::)*_*(?:[a-z]+_){0,2}(?:[xmc]?alloc|allocate))"
      R"((?:_(?:or_\w+|raw|bytes|checked|device|pinned|host|tensor|output|temp|persistent))?$|)"
      R"((?:^|::)\w*(?:Malloc|Alloc|Allocate)(?:Raw|Array|Bytes|Memory)?$|)"
      R"((?:^|::)\w*(?:Buffer|Tensor|Storage)::\w*(?:Buffer|Tensor|Storage)$)");
  return RE2::PartialMatch(name, allocator);
}

bool is_noise_function(const std::string& name) {
  static const RE2 noise(
      // Ours, the driver's and the runtime's, which may be linked statically.
      R"(^oomtape::|^cu(?:da)?[A-Z]|^(?:lib)?cudart|^__cuda|)"
      // The C and C++ runtimes.
      R"(^(?:std|__gnu_cxx|absl)::|^operator new|^_start$|^__libc_|^_*clone3?$|^start_thread$|)"
      R"(^execute_native_thread_routine$|^__restore_rt$|^killpg$|^g?(?:raise|signal)$|^abort$|)"
      // The interpreter and its bindings.
      R"(^_?Py[A-Z_]|^pybind11::|^nanobind::|^ffi_|)"
      // The frameworks' ways to their allocators.
      R"(^stream_executor::|^tensorflow::(?:Tensor::Tensor|OpKernelContext::)|)"
      R"(^at::(?:detail|native|_ops)::empty|^c10::|^thrust::|)"
      // Thread pools and executors.
      R"(^Eigen::ThreadPool|^(?:tsl|tensorflow)::(?:thread::|PThread)|ExecutorState::|)"
      R"(^tensorflow::\w*Device::Compute|ExecutorImpl::|FunctionLibraryRuntime|^_mlir_ciface_|)"
      R"(^tensorflow::(?:(?:Do)?Eager|KernelAndDevice|ExecuteNode|CustomDevice|MLIROp|)"
      R"(Mlir)|^TFE_)");
  return is_allocator(name) || RE2::PartialMatch(name, noise);
}

std::string known_library(const Frame& frame) {
  static constexpr std::pair<std::string_view, const char*> kLibraries[] = {
      {"cudnn", "cuDNN"},       {"cublas", "cuBLAS"},         {"nccl", "NCCL"},
      {"cufft", "cuFFT"},       {"curand", "cuRAND"},         {"cusolver", "cuSOLVER"},
      {"cusparse", "cuSPARSE"}, {"nvinfer", "TensorRT"},      {"nvshmem", "NVSHMEM"},
      {"horovod", "Horovod"},   {"tensorflow", "TensorFlow"}, {"torch", "PyTorch"}};
  if (frame.python) return "";
  const std::string file = base_name(frame.module);
  for (const auto& [stem, name] : kLibraries) {
    // A function's name gives away a library that was linked statically.
    if (frame.function.starts_with(stem)) return name;
    if (file.starts_with("lib") && std::string_view(file).substr(3).starts_with(stem)) return name;
  }
  return "";
}

bool is_a_framework(const std::string& library) {
  return library == "PyTorch" || library == "TensorFlow";
}

bool is_installed(const std::string& path) {
  static const RE2 installed(
      R"((?:site|dist)-packages[/\\]|[/\\]lib(?:64)?[/\\]python\d|^<frozen (?:importlib|runpy)|)"
      R"(\.pyx$)");
  return RE2::PartialMatch(path, installed);
}

// What a framework wraps around every call: dispatch, error handling and its allocator.
bool is_python_plumbing(const Frame& frame) {
  static const RE2 file(
      R"([/\\](?:errors_impl|traceback_utils?|contextlib|dispatch|execute|deprecation|)"
      R"(_?decorators?|op_def_library|client[/\\]session|cuda[/\\]memory)\.pyx?$|^<frozen )");
  static const RE2 function(R"(_?_call__|_(?:wrapped_)?call_impl|wrapper|decorate_context)");
  return RE2::PartialMatch(frame.file, file) || RE2::FullMatch(frame.function, function);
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
    const std::string& name = bare_name((*frame)->function);
    const bool is_drivers = name.starts_with("cu") || remembered<is_noise_module>((*frame)->module);
    if (!is_drivers && remembered<is_allocator>(name)) return {frame, end};
    if (role_of(**frame) != FrameRole::kNoise) ++helpers;
  }
  return rest;
}

std::string unqualified_name(const Frame& frame) {
  const std::string& name = bare_name(frame.function);
  return name.substr(name.find_last_of(":.") + 1);
}

bool is_users(const Frame* frame) { return role_of(*frame) == FrameRole::kUser; }
bool is_users_python(const Frame* frame) { return frame->python && is_users(frame); }

// From the first meaningful frame outwards.
FrameSpan meaningful_part(const Stack& stack) {
  const FrameSpan all = stack.pointers();
  auto wrapper = all.end();
  for (auto frame = all.begin(); frame != all.end(); ++frame) {
    if (!is_users_python(*frame)) continue;
    if (!remembered<is_allocator>(unqualified_name(**frame))) return {frame, all.end()};
    wrapper = frame;
  }
  if (wrapper != all.end()) return {wrapper, all.end()};
  const FrameSpan rest = outside_runtime(stack);
  const auto tells = [](const Frame* frame) { return role_of(*frame) != FrameRole::kNoise; };
  return {std::ranges::find_if(rest, tells), rest.end()};
}

// People know their own files by name, except for the likes of __init__.py.
std::string brief_place_text(const Frame& frame) {
  const std::string place = place_text(frame);
  const std::string name = base_name(place);
  return frame.python && role_of(frame) == FrameRole::kUser && !name.starts_with("__") ? name
                                                                                       : place;
}

Passes passes_named(const std::string& function) {
  static const RE2 names[] = {
      R"((?i)(?:^|[:._])(?:forward|fwd)(?:_?pass|_?impl|_?features)?$|^call$|^_call_impl$)",
      R"((?i)(?:^|[:._])(?:backward|bwd|backprop)(?:_?pass)?$|^torch::autograd::Engine::)",
      R"((?:^|[:._])apply_gradients$)",
      R"((?i)(?:^|[:.])(?:build|_apply|from_pretrained|)"
      R"(_?(?:build|load|create|init)_?(?:model|weights|layers|network|state_dict|checkpoint))$)"};
  Passes passes;
  for (std::size_t i = 0; i < passes.size(); ++i) passes[i] = RE2::PartialMatch(function, names[i]);
  return passes;
}

Passes passes_in_file(const std::string& file) {
  static const RE2 files[] = {R"(/torch/nn/modules/|/keras/(?:src/)?layers/)",
                              R"(/torch/autograd/|/eager/backprop\.py)",
                              R"(/torch/optim/|/keras/(?:src/)?optimizer)",
                              R"(/torch/serialization\.py|/torch/nn/init\.py)"};
  Passes passes;
  for (std::size_t i = 0; i < passes.size(); ++i) passes[i] = RE2::PartialMatch(file, files[i]);
  return passes;
}

}  // namespace

FrameRole role_of(const Frame& frame) {
  if (frame.python) {
    // TensorFlow generates the wrappers of Horovod's ops, and gives them no file.
    if (frame.file == "<string>" && frame.function.starts_with("horovod_"))
      return FrameRole::kNoise;
    if (!remembered<is_installed>(frame.file)) return FrameRole::kUser;
    return is_python_plumbing(frame) ? FrameRole::kNoise : FrameRole::kLibrary;
  }
  if (remembered<is_noise_module>(frame.module) ||
      remembered<is_noise_function>(bare_name(frame.function))) {
    return FrameRole::kNoise;
  }
  const bool library = remembered<is_installed>(frame.module) || !known_library(frame).empty();
  if (frame.function.empty() && (library || frame.module.empty())) return FrameRole::kNoise;
  return library ? FrameRole::kLibrary : FrameRole::kUser;
}

std::string function_text(const Frame& frame) {
  if (frame.python) return frame.function;
  if (!frame.function.empty()) return bare_name(frame.function);
  return base_name(frame.module) + (frame.offset ? fmt::format("+{:#x}", *frame.offset) : "");
}

std::string place_text(const Frame& frame) {
  if (frame.file.empty()) return frame.function.empty() ? "" : base_name(frame.module);
  static const RE2 installation(R"(^.*(?:site|dist)-packages[/\\])");
  std::string file = frame.python ? frame.file : base_name(frame.file);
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

std::vector<const Frame*> user_frames(const Stack& stack) {
  std::vector<const Frame*> frames;
  std::ranges::copy_if(stack.pointers(), std::back_inserter(frames), is_users_python);
  if (frames.empty()) {
    std::ranges::copy_if(outside_runtime(stack), std::back_inserter(frames), is_users);
  }
  return frames;
}

std::string origin_of(const Site& site) {
  static const RE2 number(R"(_\d+\b)");
  std::string origin = site.op;
  RE2::GlobalReplace(&origin, number, "");
  std::vector<const Frame*> frames = user_frames(site.stack);
  if (frames.empty() && origin.empty()) frames = telling_frames(site.stack, site.stack.size());
  for (const Frame* frame : frames) {
    origin += fmt::format("\n{} {} {}", frame->function, frame->file,
                          frame->line ? *frame->line : frame->offset.value_or(0));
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
    if (std::string library = known_library(frame); !library.empty()) {
      return is_a_framework(library) ? "" : library;
    }
  }
  return "";
}

std::string library_of(const Stack& stack) {
  for (const Frame* frame : outside_runtime(stack)) {
    if (std::string library = known_library(*frame); !library.empty()) return library;
    if (!frame->python && role_of(*frame) != FrameRole::kNoise) return base_name(frame->module);
  }
  return "";
}

const Frame* prediction_frame(const Stack& stack) {
  static const RE2 training(R"(^_*(?:train|fit|backward|compute_gradients|minimize))");
  static const RE2 prediction(R"(^(?:predict|eval(?:uat|_)|validat(?:e$|ion)|test_(?:step|on)))");
  for (const Frame& frame : stack) {
    const std::string unqualified = unqualified_name(frame);
    if (RE2::PartialMatch(unqualified, training)) break;
    if (RE2::PartialMatch(unqualified, prediction)) return &frame;
  }
  return nullptr;
}

Passes passes_of(const Stack& stack) {
  Passes passes;
  for (const Frame& frame : stack) {
    passes |= remembered<passes_named>(bare_name(frame.function));
    if (frame.python) passes |= remembered<passes_in_file>(frame.file);
  }
  return passes;
}

}  // namespace oomtape
