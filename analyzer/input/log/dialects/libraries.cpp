// CuPy, NCCL, cuBLAS, cuDNN and other users of CUDA; and refusals of ordinary host memory.
#include <fmt/core.h>

#include <utility>

#include "analyzer/input/log/rule.h"

namespace oomtape::logs {
namespace {

void cupy_refused(Transcript& log, const Match& match) {
  Refusal mention{.failure = {.pool = {.name = "cupy", .allocator = Allocator::kCupy},
                              .requested = match.size(1)},
                  .by_error = true};
  // "Allocated so far" is the pool's total, in use or not. Old versions add the request to it.
  mention.failure.figures.reserved = match.size_if_given(2);
  mention.failure.figures.limit = match.size_if_given(3);
  if (match.has(4)) {
    Figure& total = mention.failure.figures.reserved.emplace(match.size(4));
    total.bytes = saturating_sub(total.bytes, match.number(1));
  }
  log.refused(std::move(mention));
  log.writer().runs("cupy");
}

// The line's first group is what to call it, and its second, if any, the size.
template <Memory kMemory>
void refused(Transcript& log, const Match& match) {
  Refusal mention = driver_refusal(match.text(1), kMemory);
  mention.failure.requested = match.size_if_given(2);
  log.refused(std::move(mention));
}

constexpr auto device_refused = refused<Memory::kDevice>;
constexpr auto pinned_refused = refused<Memory::kPinned>;
constexpr auto host_refused = refused<Memory::kHost>;

// An error that names no size. Where it was raised may still show which memory it was.
void cuda_error(Transcript& log, const Match& match) {
  static const Pattern pinning(
      "pin_memory|[Pp]inned|[Hh]ostAlloc|AllocHost|MallocHost|HostRegister|host_alloc");
  static const Pattern has_own_rule(
      R"(\(\d+ bytes\) (?:from device|of unified)|could not allocate pinned|)"
      R"(failed to alloc \d+ bytes|cuMemAllocAsync failed)");
  static const Pattern is_source(R"(^(?:-*>? ?\d+ )?(?:if|elif|raise|assert|print|#) ?|["'] in )");
  static const Pattern function(R"((?:[Cc]all to|when calling) `?(cu\w+))");
  static const Pattern device_total(R"(total memory reported: (\d+))");
  const std::string_view text = log.line().text;
  if (has_own_rule.occurs_in(text) || is_source.occurs_in(text)) return;
  const Frames& frames = log.writer().traceback.frames;
  // CuPy's innermost frame only checks the status.
  const auto pins = [](const Frame& frame) {
    return pinning.occurs_in(frame.function + frame.file);
  };
  const bool raised_pinning = log.writer().is_open(Block::kException) && !frames.empty() &&
                              (log.writer().traceback.pins || pins(frames.back()) ||
                               (frames.size() > 1 && pins(frames[frames.size() - 2])));
  const bool pinned = raised_pinning || pinning.occurs_in(text);
  Refusal mention = driver_refusal(match.text(1), pinned ? Memory::kPinned : Memory::kDevice);
  if (const std::optional<Match> call = function.find(text)) mention.failure.call = call->text(1);
  if (const std::optional<Match> total = device_total.find(text, log.line().number)) {
    mention.failure.device = DeviceSample{.total = total->size(1)};
  }
  log.refused(std::move(mention));
}

// After a kernel has failed, every call fails, and libraries blame that on memory too.
void gpu_faulted(Transcript& log, const Match& /*match*/) { log.run().gpu_faulted = true; }

void allocation_failed(Transcript& log, const Match& match) {
  if (!log.run().gpu_faulted) cuda_error(log, match);
}

// Creating a handle takes device memory, and these libraries have no plain word for the lack of it.
void handle_failed(Transcript& log, const Match& match) {
  if (log.run().gpu_faulted) return;
  log.refused(driver_refusal(match.text(1)));
  log.note(fmt::format(
      "'{}' does not say why the library could not create its handle. A lack of device memory is "
      "the usual reason; a library that does not match the driver is the other.",
      match.view(1)));
}

// These have many causes, and count only when the driver has just refused this process.
void library_failed(Transcript& log, const Match& match) {
  const Refusal* last = log.writer().refusals.current();
  if (last != nullptr && !last->outlived() && last->failure.pool.memory == Memory::kDevice) {
    log.refused(driver_refusal(match.text(1)));
  } else {
    log.note(fmt::format("'{}' can be a lack of device memory, but nothing here shows that it was.",
                         match.view(1)));
  }
}

}  // namespace

Dialect library_rules() {
  return {
      {"Out of memory allocating",
       R"(Out of memory allocating <size> \(allocated so far: <size>(?:, limit set to: <size>)?)",
       cupy_refused},
      {"out of memory to allocate", R"(out of memory to allocate <size>()() \(total <size>\))",
       cupy_refused},
      {"Failed to CUDA ", R"((Failed to CUDA [cm]alloc)(?: async)? <size>)", device_refused},
      {"Failed to CUDA host", R"((Failed to CUDA host alloc) <size>)", pinned_refused},
      {"Failed to allocate memory for",
       R"((BFCArena).*Failed to allocate memory for requested buffer of size (\d+))",
       device_refused},
      {"cudaMalloc failed", R"((\w+): allocating <size> on device \d+: cudaMalloc failed: out of)",
       device_refused},
      {"failed to allocate ", R"((out_of_memory).*\(failed to allocate <size>\))", device_refused},
      {"Maximum pool size exceeded", "(RMM) failure .*Maximum pool size exceeded", device_refused},
      {"Out of memory error on GPU", R"((Out of memory error) on GPU \d+\. Cannot allocate <size>)",
       device_refused},
      {"Cuda Runtime (out of", R"((Cuda Runtime) \(out of memory\))", cuda_error},
      {"Status: out of memory",
       "(CUDA runtime implicit initialization) on .* Status: out of memory", cuda_error},
      {"of device memory", R"((Error allocating) <size> of device memory \(out of)",
       device_refused},
      {"ut of memory",
       R"(((?:CUDA|Cuda|cuda|HIP)(?: runtime| driver)? (?:[Ee]rror|ERROR|failure|failed with error))"
       R"((?: \(?\d+\)?)? ?:? ['"]?out of memory'?))",
       cuda_error},
      {"out of memory",
       R"((?:^|[ :(])(cu(?:da)?[A-Z]\w+)\(?\)? (?:retry )?(?:failed|error)[^a-z]*out of mem)",
       cuda_error},
      {"out of memory", R"(Check failed: (error == cudaSuccess) \(2 vs\. 0\) out of memory)",
       cuda_error},
      {"out of memory", R"((THCudaCheck|Triton Error)(?: FAIL .* error=2 | \[CUDA\]): out of mem)",
       cuda_error},
      {"CUDA_ERROR_OUT_OF_MEMORY",
       R"((?:[Ff]ail|[Ee]rror|ERROR:|[Cc]ould not).*(CUDA_ERROR_OUT_OF_MEMORY))", cuda_error},
      {"cudaErrorMemoryAllocation",
       R"((?:[Ff]ail|[Ee]rror\b).*[ (=](cudaErrorMemoryAllocation)(?:[:) ]|$))", cuda_error},
      {"_ALLOC",
       R"((?:[Ff]ail|[Ee]rror|[Cc]ould not).*\b(CU[A-Z]+_(?:STATUS_)?)"
       R"((?:ALLOC|ALLOCATION|INTERNAL_ERROR_DEVICE_ALLOCATION)_FAILED))",
       allocation_failed},
      {"create cudnn handle", "ould not create cudnn handle: (CUDNN_STATUS_INTERNAL_ERROR)",
       handle_failed},
      {"create cublas handle", "to create cublas handle: (CUBLAS_STATUS_NOT_INITIALIZED)",
       handle_failed},
      {"cublasCreate", "(CUBLAS_STATUS_NOT_INITIALIZED) when calling .?cublasCreate",
       handle_failed},
      {"], thread: [", R"(thread: \[[\d,]+\] Assertion .* failed)", gpu_faulted},
      {"device-side assert triggered", "[Ee]rror.* device-side assert triggered", gpu_faulted},
      {"illegal memory access", "[Ee]rror.* an illegal memory access", gpu_faulted},
      {"_STATUS_",
       R"((?:[Ff]ail|[Ee]rror|[Cc]ould not).*\b(CU(?:BLAS|DNN|SOLVER|SPARSE)_STATUS_)"
       R"((?:NOT_INITIALIZED|EXECUTION_FAILED)|cuDNN error: CUDNN_STATUS_INTERNAL_ERROR))",
       library_failed},
      {"Failed to get convolution", "(Failed to get convolution algorithm)", library_failed},
      {"Unable to find a valid cuDNN", "Error: (Unable to find a valid cuDNN algorithm)",
       library_failed},
      {" launch failed", "(Blas x?[SD]?GEMM launch failed)", library_failed},
      {"DefaultCPUAllocator", R"((DefaultCPUAllocator): .*you tried to allocate <size>)",
       host_refused},
      {"for an array with shape", R"((MemoryError): Unable to allocate (\d[\d.]* \w+) for)",
       host_refused},
      {"Out of memory allocating", R"((RESOURCE_EXHAUSTED): Out of memory allocating <size>\.)",
       host_refused},
      {"Cannot allocate memory", R"(^OSError: \[Errno 12\] (Cannot allocate memory))",
       host_refused},
      {Block::kTraceback, "^(MemoryError)$", host_refused},
      {"std::bad_alloc", R"((?:instance of '|MemoryError: )(std::bad_alloc)'?$)", host_refused},
  };
}

}  // namespace oomtape::logs
