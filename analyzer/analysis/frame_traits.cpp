#include "analyzer/analysis/frame_traits.h"

#include <re2/re2.h>

#include <array>
#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace oomtape {
namespace {

// Of Frame::traits.
enum Slot : std::uint8_t {
  kRole,
  kLibrary,
  kAllocator,
  kPythonAllocator,
  kPasses,
  kPurpose,
  kLine
};

constexpr auto kLibraries =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"cudnn", "cuDNN"},
                                                                  {"cublas", "cuBLAS"},
                                                                  {"nccl", "NCCL"},
                                                                  {"cufft", "cuFFT"},
                                                                  {"curand", "cuRAND"},
                                                                  {"cusolver", "cuSOLVER"},
                                                                  {"cusparse", "cuSPARSE"},
                                                                  {"nvinfer", "TensorRT"},
                                                                  {"nvshmem", "NVSHMEM"},
                                                                  {"horovod", "Horovod"},
                                                                  {"tensorflow", "TensorFlow"},
                                                                  {"torch", "PyTorch"}});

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

// Many frames have the same function or file, and the patterns are slow.
template <auto kAnswer>
const auto& remembered(const std::string& text) {
  thread_local std::unordered_map<std::string, decltype(kAnswer(text))> answers;
  const auto known = answers.find(text);
  return known != answers.end() ? known->second : answers[text] = kAnswer(text);
}

bool is_noise_module(const std::string& module) {
  static const RE2 noise(
      R"((?:liboomtape|libcuda|libcudart|libnvidia-\w+|libc|libpthread|libdl|libstdc\+\+|)"
      R"(libc\+\+|libgcc_s|libffi|_ctypes|ld-linux|libpython\d|libc10|libc10_cuda|linux-vdso))"
      R"((?:[.-].*)?|python[\d.]*m?)");
  return RE2::FullMatch(std::string(file_name(module)), noise);
}

// Allocators, and what is named like a wrapper around one.
bool names_allocator(const std::string& name) {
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
  return names_allocator(name) || RE2::PartialMatch(name, noise);
}

// In kLibraries; its size for none.
std::size_t library_index(const Frame& frame) {
  const std::string_view file = file_name(frame.module);
  for (std::size_t i = 0; i < kLibraries.size() && !frame.python; ++i) {
    const std::string_view stem = kLibraries.at(i).first;
    // A function's name gives away a library that was linked statically.
    if (frame.function.starts_with(stem)) return i;
    if (file.starts_with("lib") && file.substr(3).starts_with(stem)) return i;
  }
  return kLibraries.size();
}

bool is_installed(const std::string& path) {
  static const RE2 installed(
      R"((?:site|dist)-packages[/\\]|[/\\]lib(?:64)?[/\\]python\d|^<frozen (?:importlib|runpy)|)"
      R"(\.pyx$|__autograph_generated_file)");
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

std::string unqualified_name(const Frame& frame) {
  const std::string& name = bare_name(frame);
  return name.substr(name.find_last_of(":.") + 1);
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

FrameRole find_role(const Frame& frame) {
  if (frame.python) {
    // TensorFlow generates the wrappers of Horovod's ops, and gives them no file.
    if (frame.file == "<string>" && frame.function.starts_with("horovod_"))
      return FrameRole::kNoise;
    if (!remembered<is_installed>(frame.file)) return FrameRole::kUser;
    return is_python_plumbing(frame) ? FrameRole::kNoise : FrameRole::kLibrary;
  }
  if (remembered<is_noise_module>(frame.module) ||
      remembered<is_noise_function>(bare_name(frame))) {
    return FrameRole::kNoise;
  }
  const bool library = remembered<is_installed>(frame.module) || !known_library(frame).empty();
  if (frame.function.empty() && (library || frame.module.empty())) return FrameRole::kNoise;
  return library ? FrameRole::kLibrary : FrameRole::kUser;
}

Purpose purpose_named(const std::string& name) {
  static const RE2 training(R"(^_*(?:train|fit|backward|compute_gradients|minimize))");
  static const RE2 prediction(R"(^(?:predict|eval(?:uat|_)|validat(?:e$|ion)|test_(?:step|on)))");
  if (RE2::PartialMatch(name, training)) return Purpose::kTraining;
  return RE2::PartialMatch(name, prediction) ? Purpose::kPrediction : Purpose::kUnknown;
}

}  // namespace

const std::string& bare_name(const Frame& frame) { return remembered<strip_name>(frame.function); }

FrameRole role_of(const Frame& frame) {
  return frame.traits.get<kRole>([&] { return find_role(frame); });
}

std::string_view known_library(const Frame& frame) {
  const std::size_t index = frame.traits.get<kLibrary>([&] { return library_index(frame); });
  return index < kLibraries.size() ? kLibraries.at(index).second : "";
}

bool is_allocator(const Frame& frame) {
  return frame.traits.get<kAllocator>([&] {
    const std::string& name = bare_name(frame);
    const bool is_drivers = name.starts_with("cu") || remembered<is_noise_module>(frame.module);
    return !is_drivers && names_allocator(name);
  });
}

bool is_python_allocator(const Frame& frame) {
  return frame.traits.get<kPythonAllocator>(
      [&] { return names_allocator(unqualified_name(frame)); });
}

Passes passes_of(const Frame& frame) {
  return frame.traits.get<kPasses>([&] {
    Passes passes = remembered<passes_named>(bare_name(frame));
    if (frame.python) passes |= remembered<passes_in_file>(frame.file);
    return passes.to_ulong();
  });
}

Purpose purpose_of(const Frame& frame) {
  return frame.traits.get<kPurpose>([&] { return purpose_named(unqualified_name(frame)); });
}

std::uint32_t line_id(const Frame& frame) {
  static std::mutex mutex;
  static std::map<std::tuple<Address, std::string, std::string>, std::uint32_t> ids;
  return frame.traits.get<kLine>([&] {
    const Address line = frame.line ? *frame.line : frame.offset.value_or(0);
    const std::scoped_lock lock(mutex);
    return ids.try_emplace({line, frame.function, frame.file}, ids.size()).first->second;
  });
}

}  // namespace oomtape
