#include "analyzer/analysis/rank_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

using Kind = RankFlag::Kind;

// A peak stands out if it is over the usual one by this share, and by this much.
constexpr Bytes kImbalanceShare = 5;
constexpr Bytes kLeastImbalance = 16 * kMiB;
// A variable that claims more is not a world size.
constexpr int kMostRanks = 1 << 20;

// A host and a UUID. Ordinals will not do, since each rank may see other devices.
using Gpu = std::pair<std::string, std::string>;
using RanksByGpu = std::map<Gpu, std::vector<const Rank*>>;

RanksByGpu ranks_by_gpu(const std::vector<Rank>& ranks) {
  RanksByGpu gpus;
  for (const Rank& rank : ranks) {
    if (rank.device == nullptr || rank.device->uuid.empty()) continue;
    gpus[{rank.process->host, rank.device->uuid}].push_back(&rank);
  }
  return gpus;
}

// The line that makes a rank choose its GPU, in its framework's words.
std::string choice_of_device(const Process& process) {
  const std::string framework = process.framework ? process.framework->name : "";
  if (framework == "torch") return "torch.cuda.set_device(local_rank)";
  if (framework == "jax") return "jax.distributed.initialize(local_device_ids=[local_rank])";
  if (framework != "tensorflow") return "cudaSetDevice(local_rank)";
  const std::string& version = process.framework->version;
  if (version.starts_with("1.")) return "config.gpu_options.visible_device_list = str(local_rank)";
  return fmt::format(R"(tf.config.{}set_visible_devices(gpus[local_rank], "GPU"))",
                     version.starts_with("2.0.") ? "experimental." : "");
}

std::optional<RankFlag> shared_gpu(const RanksByGpu& gpus) {
  RankFlag flag{Kind::kSharedGpu};
  std::size_t shared = 0;
  for (const auto& [gpu, sharers] : gpus) {
    if (sharers.size() < 2) continue;
    for (const Rank* rank : sharers) flag.ranks.push_back(rank->number);
    if (shared++ != 0) continue;
    const Rank& one = *sharers.front();
    const auto used = std::ranges::count(gpus, gpu.first, [](auto& it) { return it.first.first; });
    const Bytes idle = saturating_sub(one.device->visible.value_or(0), used);
    flag.text =
        fmt::format("{} share {} of {}{}.", capitalized(ranks_text(flag.ranks)),
                    device_text(one.device->ordinal), gpu.first,
                    idle != 0 ? ", and leave " + count_text(idle, "other GPU") + " unused" : "");
    flag.remedy = idle != 0 ? fmt::format(
                                  "Give each rank a GPU of its own, before its first use of "
                                  "CUDA: {}.",
                                  choice_of_device(*one.process))
                            : "Start one rank for each GPU, and check CUDA_VISIBLE_DEVICES.";
  }
  if (shared == 0) return {};
  if (shared > 1) flag.text += fmt::format(" In all, {} are shared.", count_text(shared, "GPU"));
  std::ranges::sort(flag.ranks);
  return flag;
}

std::optional<RankFlag> stray_context(const std::vector<Rank>& ranks, const RanksByGpu& gpus) {
  RankFlag flag{Kind::kStrayContext};
  const Rank* owner = nullptr;
  for (const Rank& rank : ranks) {
    if (rank.device == nullptr) continue;
    for (const Device& device : rank.process->devices) {
      const auto others = gpus.find({rank.process->host, device.uuid});
      if (&device == rank.device || others == gpus.end()) continue;
      if (owner == nullptr) owner = others->second.front();
      flag.ranks.push_back(rank.number);
      break;
    }
  }
  if (owner == nullptr) return {};
  flag.text = fmt::format(
      "{} also {} a context on another rank's GPU, such as {} of rank {}, and each context takes "
      "memory there.",
      capitalized(ranks_text(flag.ranks)), flag.ranks.size() == 1 ? "has" : "have",
      device_text(owner->device->ordinal), owner->number);
  flag.remedy = fmt::format(
      "Choose each rank's GPU before its first use of CUDA, and load checkpoints onto that GPU: "
      "{}.",
      choice_of_device(*owner->process));
  return flag;
}

// A rank that failed early has a low peak, so only high ones stand out.
std::optional<RankFlag> imbalance(const std::vector<Rank>& ranks) {
  std::vector<Bytes> peaks;
  for (const Rank& rank : ranks) {
    if (rank.peak && rank.role > Role::kFailed) peaks.push_back(*rank.peak);
  }
  if (peaks.empty()) return {};
  std::ranges::sort(peaks);
  const Bytes usual = peaks[(peaks.size() - 1) / 2];
  RankFlag flag{Kind::kImbalance};
  Bytes most = 0;
  for (const Rank& rank : ranks) {
    const Bytes more = saturating_sub(rank.peak.value_or(0), usual);
    if (more < std::max(usual / kImbalanceShare, kLeastImbalance)) continue;
    flag.ranks.push_back(rank.number);
    most = std::max(most, more);
  }
  if (flag.ranks.empty()) return {};
  flag.text = fmt::format("{} peaked {}{} above the usual {}. Compare two ranks' tapes to see why.",
                          capitalized(ranks_text(flag.ranks)),
                          flag.ranks.size() > 1 ? "up to " : "", size_text(most), size_text(usual));
  return flag;
}

std::optional<RankFlag> missing_ranks(const Run& run, const std::vector<Rank>& ranks) {
  const int size = world_size_of(run).value_or(0);
  if (!is_recorded(run) || size > kMostRanks) return {};
  RankFlag flag{Kind::kMissingRanks};
  for (int number = 0; number < size; ++number) {
    if (!std::ranges::binary_search(ranks, number, {}, &Rank::number)) flag.ranks.push_back(number);
  }
  if (flag.ranks.empty()) return {};
  flag.text = fmt::format(
      "Of {} ranks, there is no tape for {}, so the first failure may be missing. A rank leaves "
      "none here if it writes on another host, lacks the preload, or ends before it uses a GPU.",
      number_text(size), ranks_text(flag.ranks));
  return flag;
}

}  // namespace

const char* name_of(RankFlag::Kind kind) {
  static constexpr const char* kNames[] = {"shared_gpu", "stray_context", "imbalance",
                                           "missing_ranks"};
  return kNames[static_cast<int>(kind)];
}

std::vector<RankFlag> flags_of(const Run& run, const std::vector<Rank>& ranks) {
  if (ranks.empty()) return {};
  const RanksByGpu gpus = ranks_by_gpu(ranks);
  std::vector<RankFlag> flags;
  for (const auto& flag : {shared_gpu(gpus), stray_context(ranks, gpus), imbalance(ranks),
                           missing_ranks(run, ranks)}) {
    if (flag) flags.push_back(*flag);
  }
  return flags;
}

std::size_t ranks_on_gpu_of(const Process& process, const std::vector<Rank>& ranks) {
  for (const auto& [gpu, sharers] : ranks_by_gpu(ranks)) {
    if (std::ranges::count(sharers, &process, &Rank::process) != 0) return sharers.size();
  }
  return 1;
}

}  // namespace oomtape
