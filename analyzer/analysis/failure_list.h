// Every refusal of a run, with its cause, and with repeats folded together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "analyzer/analysis/budget.h"
#include "analyzer/analysis/cause.h"
#include "analyzer/analysis/growth.h"

namespace oomtape {

struct Diagnosis {
  Refusal refusal;
  Budget budget;
  Cause cause = Cause::kUndetermined;
  // In the refusing pool, else in another of the same memory; whether or not it is the cause.
  std::optional<Growth> growth;

  // Growth would outrank this cause, and was not looked for.
  [[nodiscard]] bool may_be_growth() const {
    return refusal.process->brief && cause > Cause::kGrowth;
  }
};

Diagnosis diagnose(const Refusal& refusal);

// What BFC's live chunks hold beyond their requests, if a pool at capacity would fit the request
// without it.
std::optional<Bytes> decisive_padding(const Diagnosis& diagnosis);

// Whether a piece was large enough, but the allocator keeps it for requests of another size.
bool has_piece_of_other_class(const Diagnosis& diagnosis);

// Refusals of one process that agree in pool, site, size, outcome and cause.
struct FailureGroup {
  const Process* process = nullptr;
  PoolIdentity pool;
  SiteRef site;
  Outcome outcome = Outcome::kFatal;
  std::uint64_t count = 0;
  // Absent for refusals that the tape only counted, which have just their `largest_request`.
  std::optional<Diagnosis> first;
  std::size_t latest_number = 0;
  std::optional<Bytes> largest_request;
};

// In the order of their first refusals. The counts include those that the tape did not keep.
std::vector<FailureGroup> fold_failures(const Run& run, const std::vector<Refusal>& refusals);

}  // namespace oomtape
