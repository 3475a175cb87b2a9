// PyTorch, by symbol interposition. Each hook also makes the job's own call, so PyTorch's profiler
// sees all that it would have.
#include <array>

#include "libshim/base/system.h"
#include "libshim/loader/driver.h"
#include "libshim/loader/hook.h"
#include "libshim/loader/lookup.h"
#include "libshim/probes/torch/tensor.h"
#include "libshim/probes/torch/torch_pools.h"

namespace oomtape::shim {
namespace {

enum Symbol : std::size_t {
#define HOOK(id, handler, name) k_##id,
#include "libshim/probes/torch/symbols.inc"
  kSymbolCount
};

constexpr std::array<const char*, kSymbolCount> kSymbols = {
#define HOOK(id, handler, name) name,
#include "libshim/probes/torch/symbols.inc"
};

constinit Originals originals(kSymbols);

struct Hooked {
  Symbol symbol;
  Caller caller;
  Arguments words;

  [[nodiscard]] Word forward() const {
    return words.pass_to(
        originals.find(symbol, reinterpret_cast<const void*>(caller.ip)).functions[symbol]);
  }
};

// A c10::Device is a byte for its type and one for its index. ROCm's builds claim the same type.
int cuda_device(Word device) {
  constexpr Word kCuda = 1;
  return (device & 0xff) == kCuda && Driver::loaded() ? static_cast<std::int8_t>(device >> 8) : -1;
}

// (address, size or its negative, allocated, reserved, device)
Word block(const Hooked& call) {
  const auto& words = call.words;
  if (const int device = cuda_device(words[4]); device >= 0) {
    const KeepErrno keep;
    if (static_cast<std::int64_t>(words[1]) > 0) {
      torch_allocate({call.caller, device, words[1], words[2], words[3]}, words[0]);
    } else {
      torch_free(device, words[0]);
    }
  }
  return call.forward();
}

// (size, allocated, reserved, device)
Word refusal(const Hooked& call) {
  const auto& words = call.words;
  if (const int device = cuda_device(words[3]); device >= 0) {
    const KeepErrno keep;
    torch_refuse({call.caller, device, words[0], words[1], words[2]});
  }
  return call.forward();
}

constexpr std::size_t kSizes = machine::kResultWords;  // the first argument

Word make_tensor(const Hooked& call, const std::int64_t* strides, Word type) {
  Word result = 0;
  with_torch_tensor({{call.words.pointer<std::int64_t>(kSizes), call.words[kSizes + 1]},
                     strides,
                     static_cast<std::uint8_t>(type)},
                    [&] { result = call.forward(); });
  return result;
}

// (sizes, rank, allocator, dispatch keys, type, memory format)
Word empty(const Hooked& call) { return make_tensor(call, nullptr, call.words[kSizes + 4]); }

// (sizes, rank, strides, their count, allocator, dispatch keys, type)
Word empty_strided(const Hooked& call) {
  const auto& words = call.words;
  if (words[kSizes + 1] != words[kSizes + 3]) return call.forward();
  return make_tensor(call, words.pointer<std::int64_t>(kSizes + 2), words[kSizes + 6]);
}

// (this, source location, message). A std::string starts with its characters' address in both of
// libstdc++'s ABIs.
Word error(const Hooked& call) {
  if (Driver::loaded()) {
    const KeepErrno keep;
    torch_raise(call.caller, *call.words.pointer<const char*>(1 + machine::kLargeArgumentWords));
  }
  return call.forward();
}

}  // namespace

#define HOOK(id, handler, name)                                  \
  OOMTAPE_HOOK(hook_torch_##id, name) {                          \
    return handler({k_##id, OOMTAPE_CALLER, OOMTAPE_ARGUMENTS}); \
  }
#include "libshim/probes/torch/symbols.inc"

}  // namespace oomtape::shim
