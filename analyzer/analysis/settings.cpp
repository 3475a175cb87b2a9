#include "analyzer/analysis/settings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "analyzer/analysis/range.h"

namespace oomtape {
namespace {

// PyTorch accepts no smaller max_split_size_mb.
constexpr Bytes kLeastSplitMiB = 21;

std::string framework_of(const Process& process, const PoolIdentity& pool) {
  std::string named = process.framework ? process.framework->name : "";
  switch (pool.allocator) {
    case Allocator::kTorch:
      return "torch";
    case Allocator::kCupy:
      return "cupy";
    case Allocator::kBfc:
      return named == "jax" ? named : "tensorflow";
    default:
      return named;
  }
}

double fraction_for(Bytes bytes, Bytes device_total) {
  return std::ceil(100 * static_cast<double>(bytes) / static_cast<double>(device_total)) / 100;
}

}  // namespace

Settings::Settings(const Process& process, const PoolIdentity& pool)
    : process_(process),
      memory_(pool.memory),
      pool_name_(pool.name),
      framework_(framework_of(process, pool)) {
  if (!process.framework || process.framework->name != framework_) return;
  major_ = process.framework->major;
  static const RE2 version(R"(^(\d+)\.(\d+))");
  int major = 0;
  int minor = 0;
  if (RE2::PartialMatch(process.framework->version, version, &major, &minor)) {
    major_ = major;
    minor_ = minor;
  }
}

std::optional<bool> Settings::at_least(int major, int minor) const {
  if (major_ && *major_ != major) return *major_ > major;
  return minor_ ? std::optional(*minor_ >= minor) : std::nullopt;
}

std::string Settings::variable(const std::string& name) const {
  const auto found = process_.environment.find(name);
  return found == process_.environment.end() ? "" : found->second;
}

std::string Settings::by_major(const std::string& first, const std::string& second) const {
  if (major_) return *major_ < 2 ? first : second;
  return fmt::format("{} (in TensorFlow 1, {})", second, first);
}

std::optional<std::string> Settings::growth(bool on) const {
  if (memory_ != Memory::kDevice) return std::nullopt;
  if (framework_ == "jax") return fmt::format("XLA_PYTHON_CLIENT_PREALLOCATE={}", !on);
  if (framework_ != "tensorflow") return std::nullopt;
  // The variable overrides the code, and came with 1.13.
  if (!variable("TF_FORCE_GPU_ALLOW_GROWTH").empty() || (on && at_least(1, 13).value_or(false))) {
    return fmt::format("TF_FORCE_GPU_ALLOW_GROWTH={}", on);
  }
  const char* value = on ? "True" : "False";
  return by_major(fmt::format("config.gpu_options.allow_growth = {}", value),
                  fmt::format("tf.config.experimental.set_memory_growth(gpu, {})", value));
}

std::string Settings::torch_allocator() const {
  // The first that is set counts. The newer name is not heeded in full before 2.10.
  const std::string older = variable("PYTORCH_CUDA_ALLOC_CONF");
  return !older.empty() || at_least(2, 10) == false ? older : variable("PYTORCH_ALLOC_CONF");
}

std::string Settings::with_torch_option(const std::string& name, const std::string& value) const {
  static const RE2 option(R"((\w+)\s*:\s*(\[[^\]]*\]|[^,\s]+))");
  const std::string set = torch_allocator();
  re2::StringPiece rest(set);
  std::string text = "PYTORCH_CUDA_ALLOC_CONF=";
  for (std::string other, its; RE2::FindAndConsume(&rest, option, &other, &its);) {
    if (other != name) text += fmt::format("{}:{},", other, its);
  }
  return fmt::format("{}{}:{}", text, name, value);
}

std::optional<std::string> Settings::async() const {
  if (memory_ != Memory::kDevice) return std::nullopt;
  if (framework_ == "jax") return "XLA_PYTHON_CLIENT_ALLOCATOR=platform (slower)";
  if (framework_ == "torch" && at_least(2, 0) != false) {
    return "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync";
  }
  // It came with 2.5, but crashes there and in 2.6.
  const auto has_it = at_least(2, 8);
  if (framework_ != "tensorflow" || has_it == false || !variable("TF_GPU_ALLOCATOR").empty()) {
    return std::nullopt;
  }
  return fmt::format("TF_GPU_ALLOCATOR=cuda_malloc_async{}", has_it ? "" : " (from 2.8 on)");
}

std::optional<std::string> Settings::expandable() const {
  if (memory_ != Memory::kDevice || framework_ != "torch" || at_least(2, 1) == false) return {};
  return with_torch_option("expandable_segments", "True");
}

std::optional<std::string> Settings::max_split(Bytes size) const {
  if (memory_ != Memory::kDevice || framework_ != "torch" || at_least(1, 10) == false) return {};
  return with_torch_option("max_split_size_mb",
                           std::to_string(std::max(size / kMiB, kLeastSplitMiB)));
}

std::optional<std::string> Settings::against_fragmentation(Bytes request) const {
  if (framework_ != "torch") return async();
  if (torch_allocator().find("expandable_segments:True") != std::string::npos) return std::nullopt;
  const auto split = max_split(std::min(request, 512 * kMiB));
  if (split && !at_least(2, 1)) {
    return fmt::format("{} (before PyTorch 2.1, {})", *expandable(),
                       split->substr(split->find('=') + 1));
  }
  return expandable() ? expandable() : split;
}

Bytes Settings::settable_limit(Bytes bytes, std::optional<Bytes> device_total) const {
  const bool in_mib = memory_ != Memory::kDevice || (framework_ == "tensorflow" && major_ != 1);
  if (in_mib || device_total.value_or(0) == 0) return round_up(bytes, kMiB);
  const double limit = fraction_for(bytes, *device_total) * static_cast<double>(*device_total);
  return std::max(bytes, static_cast<Bytes>(std::min(limit, 0x1p63)));
}

std::optional<std::string> Settings::limit(Bytes bytes, std::optional<Bytes> device_total) const {
  const Bytes mib = bytes / kMiB + (bytes % kMiB == 0 ? 0 : 1);
  if (memory_ != Memory::kDevice) {
    if (framework_ != "tensorflow" || memory_ == Memory::kManaged) return std::nullopt;
    if (memory_ == Memory::kHost) return fmt::format("TF_CPU_BFC_MEM_LIMIT_IN_MB={}", mib);
    const bool old = pool_name_ == "cuda_host_bfc" || at_least(1, 14) == false;
    return fmt::format("TF_{}_HOST_MEM_LIMIT_IN_MB={}", old ? "CUDA" : "GPU", mib);
  }
  if (framework_ == "cupy") return fmt::format("CUPY_GPU_MEMORY_LIMIT={}", bytes);
  if (device_total.value_or(0) == 0) return std::nullopt;
  const double fraction = fraction_for(bytes, *device_total);
  if (framework_ == "jax") {
    // JAX does not start with both names set.
    const bool newer = !variable("XLA_CLIENT_MEM_FRACTION").empty();
    return fmt::format("XLA_{}CLIENT_MEM_FRACTION={:.2f}", newer ? "" : "PYTHON_", fraction);
  }
  if (framework_ == "torch") {
    return fmt::format("torch.cuda.set_per_process_memory_fraction({:.2f})", fraction);
  }
  if (framework_ != "tensorflow") return std::nullopt;
  return by_major(
      fmt::format("config.gpu_options.per_process_gpu_memory_fraction = {:.2f}", fraction),
      fmt::format("tf.config.{}DeviceConfiguration(memory_limit={})",
                  major_ == 2 && minor_ == 0 ? "experimental.Virtual" : "Logical", mib));
}

}  // namespace oomtape
