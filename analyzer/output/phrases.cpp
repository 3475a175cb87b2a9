#include "analyzer/output/phrases.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analysis/explanation.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {

std::string headline_of(const Report& report) {
  const Verdict& verdict = report.verdict;
  if (!verdict.ran_out_of_memory()) {
    if (report.growth && report.growth->matters()) {
      return "Warning: memory has not run out, but it grows step after step (none)";
    }
    return is_fully_recorded(*verdict.run) ? "Memory did not run out (none)"
                                           : "No evidence that memory ran out (none)";
  }
  const bool device = verdict.cause != Cause::kHostMemory &&
                      verdict.failure->refusal.failure->pool.memory == Memory::kDevice;
  const char* gloss = "";
  switch (verdict.cause) {
    case Cause::kPinnedHost:
      return "Out of pinned host memory (pinned_host)";
    case Cause::kHostMemory:
      return "Killed for host memory (host_memory)";
    case Cause::kHeldElsewhere:
      gloss = "something else holds it";
      break;
    case Cause::kOversizedRequest:
      gloss = "one request is too large by itself";
      break;
    case Cause::kGrowth:
      gloss = "it grew step after step";
      break;
    case Cause::kFragmentation:
      gloss = "enough is free, but not in one piece";
      break;
    case Cause::kCapacity:
      gloss = "the job needs more than there is";
      break;
    default:
      gloss = "the evidence cannot say why";
  }
  return fmt::format("Out of {}memory: {} ({})", device ? "GPU " : "", gloss,
                     name_of(verdict.cause));
}

Tone tone_of(const Report& report) {
  if (report.verdict.ran_out_of_memory()) return Tone::kBad;
  if (report.growth && report.growth->matters()) return Tone::kWarning;
  return is_fully_recorded(*report.verdict.run) ? Tone::kGood : Tone::kStrong;
}

std::string age_text(const Ages& ages, Bytes bytes) {
  const std::pair<Bytes, const char*> parts[] = {{ages.start_up, "start-up"},
                                                 {ages.earlier_steps, "earlier steps"},
                                                 {ages.this_step, "this step"}};
  const auto& [most, name] = *std::ranges::max_element(parts);
  return most >= bytes - bytes / 5 ? name : "mixed ages";
}

std::string side_text(const Side& side) {
  const Subject& subject = side.subject;
  std::string text = "run " + side.verdict.run->id;
  if (side.ranks.size() > 1) {
    text += fmt::format(", {} of {}", process_text(*subject.process), side.ranks.size());
  }
  if (subject.pool != nullptr || subject.failure != nullptr) {
    text += fmt::format(", {} at {}", pool_text(side.pool),
                        subject.failure != nullptr ? "the failure" : "its peak");
  }
  return text + "; " + gist_of(side.verdict);
}

const char* refusal_remark(const Difference& difference) {
  return difference.refused_in_b ? " (refused)" : difference.refused_in_a ? " (refused in A)" : "";
}

}  // namespace oomtape
