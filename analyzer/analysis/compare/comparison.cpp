#include "analyzer/analysis/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analyzer/analysis/compare/summary.h"
#include "analyzer/analysis/compare/variation.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/headroom.h"
#include "analyzer/analysis/not_found.h"
#include "analyzer/analysis/rank_flags.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

// Two runs can differ by this share of the peak though the steps of neither vary.
constexpr Bytes kLeastNoiseShare = 200;
constexpr Bytes kPinnedNoiseShare = 20;

void add_host(Side& side) {
  const Process& process = *side.subject.process;
  for (const HostTotal& host : hosts_of(*side.verdict.run)) {
    if (host.name == process.host) side.host = host;
  }
  if (!side.host) return;
  std::set<const Process*> counted;
  for (const Refusal& refusal : side.verdict.refusals) {
    const Failure& failure = *refusal.failure;
    if (failure.pool.memory == Memory::kPinned && refusal.outcome == Outcome::kFatal &&
        !refusal.for_region && refusal.process->host == process.host &&
        counted.insert(refusal.process).second) {
      side.host->pinned += failure.requested.value_or(Figure{}).bytes;
    }
  }
}

Side side_of(const Run& run, const char* label) {
  Side side{.verdict = judge(run)};
  side.ranks = ranks_of(side.verdict);
  const Refusal* refusal = side.verdict.failure ? &side.verdict.failure->refusal : nullptr;
  const bool pinned = refusal != nullptr && refusal->failure->pool.memory == Memory::kPinned;
  Subject& subject = side.subject;
  subject.process = refusal != nullptr && !pinned ? refusal->process : heaviest_process(run);
  if (subject.process == nullptr) {
    const auto largest = largest_pool(run);
    subject.process = pinned ? refusal->process : largest ? largest->process : nullptr;
  }
  if (subject.process == nullptr || (refusal == nullptr && !is_recorded(run))) {
    throw NotFound(
        fmt::format("{} (run {}) shows no memory in use, so there is nothing to compare{}", label,
                    run.id, is_recorded(run) ? "" : ". Record it with: oomtape run -- COMMAND"));
  }
  const Process& process = *subject.process;

  subject.pool = working_pool(process);
  if (subject.pool != nullptr) side.pool = subject.pool->identity;
  if (refusal != nullptr && !pinned) {
    subject.failure = refusal->failure;
    // What fails beside a framework's pool, such as a library's buffer, is part of its story.
    if (subject.pool == nullptr || is_framework(subject.failure->pool) ||
        !share_memory(side.pool, subject.failure->pool)) {
      side.pool = subject.failure->pool;
      subject.pool = find_pool(process, side.pool);
    }
    if (const auto& limit = subject.failure->figures.limit) side.limit = limit->bytes;
  }
  if (subject.pool != nullptr && subject.pool->limit) side.limit = subject.pool->limit;
  const Footprint at_peak = footprint_at_peak(process, side.pool);
  subject.footprint = subject.failure != nullptr ? footprint_at(*refusal) : at_peak;
  add_places(subject.footprint, process, side.pool);
  side.bytes = subject.footprint.total();
  side.peak = std::max(at_peak.total(), side.bytes);
  subject.steps = steps_of(subject);
  side.pinned =
      pinned ? footprint_at(*refusal) : footprint_at_peak(process, {.memory = Memory::kPinned});
  side.ranks_on_gpu = ranks_on_gpu_of(process, side.ranks);
  add_host(side);
  return side;
}

// What a run had yet to allocate when it died in its first steps is not gone.
void leave_out_unreached(Comparison& comparison) {
  const auto died_early = [](const Side& side) {
    const Subject& subject = side.subject;
    return subject.failure != nullptr && subject.steps.empty() && is_recorded(*side.verdict.run) &&
           side.verdict.failure->refusal.outcome == Outcome::kFatal;
  };
  const bool in_b = died_early(comparison.b);
  if (in_b == died_early(comparison.a)) return;
  Side& other = in_b ? comparison.a : comparison.b;
  std::erase_if(comparison.differences, [&](const Difference& it) {
    const bool unreached = !it.known_to_both && (in_b ? it.b : it.a) == 0;
    if (unreached) other.unreached += it.a + it.b;
    return unreached;
  });
  other.bytes -= other.unreached;
}

Bytes least_noise(const Comparison& comparison) {
  return std::min(comparison.a.peak, comparison.b.peak) / kLeastNoiseShare;
}

Bytes noise_of(const Comparison& comparison, Bytes variation) {
  const Side& a = comparison.a;
  const Side& b = comparison.b;
  const Bytes least = least_noise(comparison);
  // Chance does not make a holder that the other run has never had.
  Bytes unshared = 0;
  for (const Difference& it : comparison.differences) {
    if (!it.known_to_both) unshared += it.a + it.b;
  }
  if (unshared > least || !comparison.timelines) return least;
  const auto& [less, more] = std::minmax(
      a, b, [](const Side& left, const Side& right) { return left.bytes < right.bytes; });
  return least + variation +
         saturating_sub(more.subject.footprint.padding, less.subject.footprint.padding);
}

bool are_equal(const Comparison& comparison) {
  const Side& a = comparison.a;
  const Side& b = comparison.b;
  const auto pinned = [](const Side& side) { return side.host ? side.host->pinned : 0; };
  return distance(a.bytes, b.bytes) <= comparison.noise &&
         distance(pinned(a), pinned(b)) <= std::min(pinned(a), pinned(b)) / kPinnedNoiseShare &&
         a.verdict.cause == b.verdict.cause && a.ranks_on_gpu == b.ranks_on_gpu;
}

void add_notes(Comparison& comparison, const Side& side, const char* label) {
  const Process& process = *side.subject.process;
  if (!is_recorded(*side.verdict.run)) {
    comparison.notes.push_back(fmt::format(
        "{} is a log: it has no timeline, its figures may be rounded, and its holders match only "
        "by op or size.",
        label));
    return;
  }
  for (const std::string& note : side.verdict.run->notes) comparison.notes.push_back(note);
  for (const std::string& note : process.notes) {
    comparison.notes.push_back(fmt::format("{}: {}", label, note));
  }
}

}  // namespace

Comparison compare(const Run& a, const Run& b) {
  Comparison comparison{side_of(a, "A"), side_of(b, "B")};
  const Subject& in_a = comparison.a.subject;
  const Subject& in_b = comparison.b.subject;
  comparison.differences = differences_of(in_a.footprint, in_b.footprint);
  leave_out_unreached(comparison);
  comparison.pinned_differences = differences_of(comparison.a.pinned, comparison.b.pinned);
  comparison.timelines = timelines_of(in_a, in_b);
  const Bytes variation = comparison.timelines ? variation_of(*comparison.timelines) : 0;
  comparison.noise = noise_of(comparison, variation);
  comparison.equal = are_equal(comparison);
  if (comparison.timelines) {
    // In any one step, chance may take one run up and the other down.
    comparison.parting = parting_of(*comparison.timelines, comparison.noise + variation);
    if (!comparison.parting && !comparison.equal) {
      comparison.parting = parting_of(*comparison.timelines, comparison.noise);
    }
  }
  comparison.summary = summary_of(comparison);
  if (comparison.timelines && distance(comparison.a.bytes, comparison.b.bytes) > comparison.noise &&
      run_like_graphs(in_a, in_b, *comparison.timelines, least_noise(comparison))) {
    comparison.notes.emplace_back(
        "Both graphs ask for the same sizes, and hold the same between steps. The difference may "
        "come only from the order in which their ops were scheduled.");
  }
  if (comparison.a.pool.memory != comparison.b.pool.memory) {
    comparison.notes.push_back(fmt::format("A works in {} memory, and B in {} memory.",
                                           name_of(comparison.a.pool.memory),
                                           name_of(comparison.b.pool.memory)));
  }
  add_notes(comparison, comparison.a, "A");
  add_notes(comparison, comparison.b, "B");
  return comparison;
}

}  // namespace oomtape
