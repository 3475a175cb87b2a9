#include "analyzer/input/log/process_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace oomtape::logs {
namespace {

Pool& pool_named(Process& process, const PoolIdentity& identity) {
  for (Pool& pool : process.pools) {
    if (pool.identity.name == identity.name) return pool;
  }
  return process.pools.emplace_back(Pool{.identity = identity});
}

void apply_dump(const Refusal& refusal, Failure& failure, Process& process,
                std::size_t& chunk_budget) {
  DumpReading reading = read_dump(*refusal.dump, refusal.dump_writer, chunk_budget);
  failure.figures = reading.figures;
  failure.state = std::move(reading.state);
  if (failure.state) {
    failure.state->pool = failure.pool;
    failure.state->time = failure.time;
    chunk_budget -= failure.state->chunks.size();
  }
  if (failure.listed_holders.empty()) failure.listed_holders = std::move(reading.holders);
  Pool& pool = pool_named(process, failure.pool);
  if (reading.grows) pool.grows = reading.grows;
  pool.peak_in_use = std::max(pool.peak_in_use, reading.stats.peak);
  pool.allocations = std::max(pool.allocations, reading.stats.allocations);
}

// XLA's errors and TensorFlow's oldest name no pool, and perhaps no device.
std::optional<Figure> announced_limit(const std::map<int, Figure>& limits,
                                      const PoolIdentity& pool) {
  if (pool.allocator != Allocator::kBfc || pool.memory != Memory::kDevice || limits.empty()) {
    return std::nullopt;
  }
  if (!pool.device) {
    const Figure& first = limits.begin()->second;
    const auto same = [&](const auto& other) { return other.second.bytes == first.bytes; };
    return pool.name.empty() && std::ranges::all_of(limits, same) ? std::optional(first)
                                                                  : std::nullopt;
  }
  const auto announced = limits.find(*pool.device);
  const bool main_pool = pool.name.empty() || pool.name == fmt::format("GPU_{}_bfc", *pool.device);
  return main_pool && announced != limits.end() ? std::optional(announced->second) : std::nullopt;
}

// A pool that cannot do without a region says so. If all that it says next is that it can do
// without something, it got by.
void settle_regions(std::vector<Refusal>& refusals) {
  if (refusals.empty() || !refusals.back().failure.dispensable ||
      !std::ranges::all_of(refusals, &Refusal::harmless)) {
    return;
  }
  for (Refusal& refusal : refusals) {
    if (refusal.outlived() || refusal.failure.pool.memory != Memory::kDevice) continue;
    refusal.failure.sequel.progress_line = refusals.back().failure.line;
  }
}

}  // namespace

void ProcessLog::note(const std::string& text) {
  constexpr std::size_t kMostNotes = 4;
  std::vector<std::string>& notes = process.notes;
  if (notes.size() < kMostNotes && std::ranges::find(notes, text) == notes.end()) {
    notes.push_back(text);
  }
}

Device& ProcessLog::device(int ordinal) {
  constexpr std::size_t kMostDevices = 256;
  for (Device& known : process.devices) {
    if (known.ordinal == ordinal) return known;
  }
  if (process.devices.size() == kMostDevices) process.devices.pop_back();
  return process.devices.emplace_back(Device{.ordinal = ordinal});
}

Framework& ProcessLog::runs(const std::string& framework, bool firmly) {
  if (!process.framework || (firmly && process.framework->name != framework)) {
    process.framework = Framework{.name = framework};
  }
  return *process.framework;
}

Process ProcessLog::finish(std::size_t& chunk_budget) && {
  if (!process.crash) settle_regions(refusals.all());
  std::vector<Refusal*> by_importance;
  for (Refusal& refusal : refusals.all()) by_importance.push_back(&refusal);
  const auto outlived = std::stable_partition(by_importance.begin(), by_importance.end(),
                                              [](Refusal* one) { return !one->outlived(); });
  std::reverse(outlived, by_importance.end());

  for (Refusal* refusal : by_importance) {
    Failure& failure = refusal->failure;
    if (refusal->dump) apply_dump(*refusal, failure, process, chunk_budget);
    if (refusal->dump && refusal->dump->writers > 1 && refusal->dump->begun()) {
      note(
          "Several dumps were printed at once, with no rank tags to tell their lines apart. "
          "Run with 'mpirun --tag-output' or 'srun -l' to keep them whole.");
    }
    const bool bfc = failure.pool.allocator == Allocator::kBfc;
    if (!failure.figures.limit) failure.figures.limit = announced_limit(pool_limits, failure.pool);
    if (!failure.pool.name.empty()) {
      Pool& pool = pool_named(process, failure.pool);
      const std::optional<Figure>& limit = failure.figures.limit;
      if (limit && limit->precision == Precision::kExact) pool.limit = limit->bytes;
      if (bfc && failure.pool.device && !pool.grows) pool.grows = pools_grow;
    }
    if (failure.requested && failure.rounded == failure.requested->bytes) failure.rounded.reset();
    Site& site = refusal->site;
    site.stack = std::move(refusal->raised_at.empty() ? refusal->defined_at : refusal->raised_at);
    if (!site.stack.empty() || !site.op.empty() || site.shape) {
      failure.site = std::make_shared<const Site>(std::move(site));
    }
  }
  // What a pool was allowed also bears on the libraries that are refused beside it.
  for (const auto& [ordinal, limit] : pool_limits) {
    Pool& pool = pool_named(process, identify_bfc_pool(fmt::format("GPU_{}_bfc", ordinal)));
    const auto refused = [&](const Refusal& one) {
      return one.failure.pool.name == pool.identity.name;
    };
    if (!pool.limit && std::ranges::none_of(refusals.all(), refused)) pool.limit = limit.bytes;
    if (!pool.grows) pool.grows = pools_grow;
  }
  for (Refusal& refusal : refusals.all()) process.failures.push_back(std::move(refusal.failure));
  if (refusals.left_out() > 0) {
    process.notes.push_back(fmt::format("{} more refusals in the middle of the log are not listed.",
                                        refusals.left_out()));
  }
  if (process.crash) {
    process.fate = Fate::kCrashed;
    process.crash->stack = std::move(crash_stack);
  }
  return std::move(process);
}

}  // namespace oomtape::logs
