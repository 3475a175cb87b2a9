#include "analyzer/analysis/holders.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/grouping.h"
#include "analyzer/analysis/regions.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

using namespace std::chrono_literals;

// A process whose last sample is older than this at the kill had already ended.
constexpr Duration kStillResident = 10s;

std::string resident_name(const Process& process) {
  const std::string program = process.command.empty() ? "process" : process.command.front();
  return fmt::format("{} ({})", file_name(program), process_text(process));
}

}  // namespace

void Holder::absorb(const Holder& other) {
  bytes += other.bytes;
  if (other.count) count = count.value_or(0) + *other.count;
  if (!other.ages) return;
  const Ages own = ages.value_or(Ages{});
  ages = {own.start_up + other.ages->start_up, own.earlier_steps + other.ages->earlier_steps,
          own.this_step + other.ages->this_step};
}

Bytes total_of(const Holders& holders) {
  Bytes total = 0;
  for (const Holder& holder : holders) total += holder.bytes;
  return total;
}

Holders merged(Holders holders) {
  std::ranges::sort(holders, {}, &Holder::name);
  Holders distinct;
  for (Holder& holder : holders) {
    if (holder.bytes == 0) continue;
    if (distinct.empty() || distinct.back().name != holder.name) {
      distinct.push_back(std::move(holder));
    } else {
      distinct.back().absorb(holder);
    }
  }
  std::ranges::stable_sort(distinct, std::ranges::greater{}, &Holder::bytes);
  return distinct;
}

std::string site_name(const Site& site) {
  if (std::string name = well_known_name(site.stack); !name.empty()) return name;
  if (!site.op.empty()) return site.op;
  const Frame* frame = first_meaningful_frame(site.stack);
  return frame == nullptr ? "" : frame_name(*frame);
}

Holders holders_of(const PoolState& state, std::span<const PoolState* const> others,
                   const HolderView& view) {
  const DriverSplit split = split_pool(state, others);
  Holders holders = group_chunks(split.direct, view);
  for (const FrameworkShare& share : split.frameworks) {
    holders.push_back({pool_text(share.state->pool), share.reserved,
                       std::max<std::size_t>(share.state->regions.size(), 1)});
  }
  return merged(std::move(holders));
}

Holders holders_at(const Failure& failure, const HolderView& view) {
  const auto is_named = [](const Chunk& chunk) { return chunk.site != nullptr; };
  const bool state_says_more =
      failure.state && failure.state->whole && std::ranges::any_of(failure.state->chunks, is_named);
  if (failure.state && (state_says_more || failure.listed_holders.empty())) {
    return holders_of(*failure.state, states_at(failure), view);
  }
  Holders holders;
  for (const ListedHolder& listed : failure.listed_holders) {
    holders.push_back({listed.name, listed.size.bytes, listed.count});
  }
  return merged(std::move(holders));
}

Holders host_holders(const Run& run, const HostKill& kill) {
  Holders holders;
  if (kill.ending != nullptr) {
    for (const Resident& resident : kill.ending->residents) {
      holders.push_back(
          {fmt::format("{} (pid {})", resident.name, resident.pid), resident.bytes, 1});
    }
  }
  if (!holders.empty()) return merged(std::move(holders));

  const bool dated = kill.victim != nullptr && !kill.victim->host_samples.empty();
  const Time instant = dated ? kill.victim->host_samples.back().time : Time::max();
  for (const Process& process : run.processes) {
    const auto& samples = process.host_samples;
    if (samples.empty() || (kill.victim != nullptr && process.host != kill.victim->host)) continue;
    const auto later = std::ranges::upper_bound(samples, instant, {}, &HostSample::time);
    if (later == samples.begin()) continue;
    const HostSample& sample = *std::prev(later);
    if (dated && later == samples.end() && instant - sample.time > kStillResident) continue;
    holders.push_back({resident_name(process), sample.resident.value_or(0), 1});
  }
  return merged(std::move(holders));
}

}  // namespace oomtape
