#include "analyzer/analysis/refusal_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/growth_text.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

// "the limit of 5.06 GiB", and where it comes from if the device set it.
std::string limit_text(const Diagnosis& diagnosis) {
  const Budget& budget = diagnosis.budget;
  if (budget.configured_limit && budget.limit.most >= budget.configured_limit->least &&
      !budget.configured_limit->unknown()) {
    return "the limit of " + size_text(*budget.configured_limit);
  }
  if (budget.limit.most == kUnbounded) return "what the pool has reserved";
  if (!budget.reserved.stated || surely_exceeds(budget.reserved, budget.limit))
    return "the " + size_text(budget.limit.most) + " that the device has";
  return fmt::format("the {} it can reach ({} {} + {} free on the device)",
                     size_text(budget.limit.stated.value_or(budget.limit.most)),
                     size_text(budget.reserved),
                     is_framework(diagnosis.refusal.failure->pool) ? "reserved" : "held",
                     size_text(budget.device_free));
}

std::string demand_text(const Budget& budget) {
  const std::string in_use = size_text(budget.in_use);
  const std::string sum = size_text(budget.demand());
  return fmt::format("{} in use + {} requested{}", in_use, size_text(budget.request),
                     sum == in_use ? "" : " = " + sum);
}

std::string pinned_reason(const Diagnosis& diagnosis) {
  const Budget& budget = diagnosis.budget;
  std::string text = "That is the machine's RAM, not the GPU's memory";
  if (surely_exceeds(budget.reserved + budget.request, budget.limit)) {
    return text + fmt::format(": {}, against {}.", demand_text(budget), limit_text(diagnosis));
  }
  if (budget.reserved.least > 0) text += fmt::format("; {} was pinned", size_text(budget.reserved));
  const auto& sample = diagnosis.refusal.failure->host;
  if (const auto room = sample ? room_of(*sample) : std::nullopt) {
    text +=
        fmt::format("; the host had {} of {} left", size_text(room->left), size_text(room->limit));
  }
  return text + ".";
}

std::string elsewhere_reason(const Diagnosis& diagnosis, const DeviceAccount* account) {
  const Budget& budget = diagnosis.budget;
  const PoolIdentity& pool = diagnosis.refusal.failure->pool;
  const auto amount = budget.outside.stated.value_or(budget.outside.least);
  if (account == nullptr) {
    return fmt::format("Other processes already held {} of the device's {}, leaving this one {}.",
                       size_text(amount), size_text(budget.device_total),
                       size_text(budget.device_total - budget.outside));
  }
  std::string largest;
  if (const Holders others = holders_outside(*account, pool); !others.empty()) {
    const Holder& first = others.front();
    largest = others.size() == 1
                  ? ", by " + first.name
                  : fmt::format(" ({} of it: {})", size_text(first.bytes), first.name);
  }
  return fmt::format(
      "{} of the device's {} is held {}{}, and only {} is free.{}", size_text(amount),
      size_text(budget.device_total), is_framework(pool) ? "outside this pool" : "elsewhere",
      largest, size_text(budget.device_free),
      budget.request.stated ? " Without that, " + demand_text(budget) + " would fit." : "");
}

std::string fragmentation_reason(const Diagnosis& diagnosis) {
  const Budget& budget = diagnosis.budget;
  const auto& state = diagnosis.refusal.failure->state;
  std::string pieces = "no single piece is large enough";
  if (budget.largest_free.stated) pieces = "the largest piece is " + size_text(budget.largest_free);
  if (has_piece_of_other_class(diagnosis)) {
    pieces += " among those for requests of its size (PyTorch keeps those up to 1 MiB apart)";
  }
  if (state && state->regions.size() > 1) {
    pieces = fmt::format("it is spread over {} regions and {}", state->regions.size(), pieces);
  }
  const Range unreserved = budget.limit - budget.reserved;
  const bool helps = !surely_fits(budget.request, budget.idle) && unreserved.stated;
  return fmt::format("{} is free in the pool{}, but {}: {}, within {}.", size_text(budget.idle),
                     helps ? " and " + size_text(unreserved) + " more outside it" : "", pieces,
                     demand_text(budget), limit_text(diagnosis));
}

std::string capacity_reason(const Diagnosis& diagnosis) {
  const Budget& budget = diagnosis.budget;
  if (!surely_exceeds(budget.demand(), budget.limit)) {
    return fmt::format(
        "The job's own {} fill the device: the driver could not serve it from the {} "
        "that was left of {}.",
        size_text(budget.in_use), size_text(budget.device_free), size_text(budget.device_total));
  }
  return fmt::format("{}: {} over {}.", capitalized(demand_text(budget)),
                     size_text(budget.shortfall()), limit_text(diagnosis));
}

std::string growth_reason(const Diagnosis& diagnosis) {
  const Budget& budget = diagnosis.budget;
  const Range without = budget.demand() - Range::exactly(diagnosis.growth->accumulated);
  return growth_text(*diagnosis.growth) + "." +
         (without.stated ? fmt::format(" Without that it fits: {}, within {}.", size_text(without),
                                       limit_text(diagnosis))
                         : "");
}

std::string undetermined_reason(const Diagnosis& diagnosis) {
  const Budget& budget = diagnosis.budget;
  const Failure& failure = *diagnosis.refusal.failure;
  if (failure.pool.memory == Memory::kManaged) {
    return "Managed memory can spill to the host, so no one limit explains the refusal.";
  }
  if (failure.pool.memory == Memory::kHost && !budget.in_use.stated) {
    return "That is the machine's RAM, not the GPU's memory, and nothing shows what held it.";
  }
  if (surely_fits(budget.request, budget.largest_free)) {
    const bool has_streams = failure.pool.allocator == Allocator::kTorch;
    return fmt::format("Yet the pool had a free piece of {}, so its figures do not explain that{}.",
                       size_text(budget.largest_free),
                       has_streams ? ": it may belong to another stream or to a CUDA graph" : "");
  }
  if (surely_fits(budget.request, budget.device_free) || device_had_room(budget)) {
    return fmt::format(
        "Yet the device reported {} free, so the figures do not explain that: another "
        "process may have just freed it, or a limit applies that is not shown.",
        size_text(budget.device_free));
  }
  const bool was_free_to_grow =
      is_framework(failure.pool) && failure.pool.memory == Memory::kDevice &&
      budget.configured_limit &&
      surely_fits(budget.reserved + budget.request, *budget.configured_limit);
  if (diagnosis.refusal.for_region || !diagnosis.refusal.absorbed.empty() || was_free_to_grow) {
    return "The device could not give the framework's pool the memory that it counted on, and "
           "nothing shows who had it.";
  }
  std::vector<std::string> missing;
  if (!budget.request.stated) missing.emplace_back("the size of the request");
  if (!budget.in_use.stated) missing.emplace_back("what was in use");
  if (!budget.limit.stated) missing.emplace_back("how much memory there was to have");
  if (!missing.empty()) return "The evidence does not give " + joined(missing, ", nor ") + ".";
  return fmt::format("The figures are too close to call: {}, against {}.", demand_text(budget),
                     limit_text(diagnosis));
}

}  // namespace

std::string request_text(const Failure& failure) {
  if (!failure.requested) return failure.call.empty() ? "a request" : failure.call;
  const bool rounded = failure.requested->precision == Precision::kRounded;
  return (rounded ? "about " : "") + size_text(Range::of(failure.requested));
}

std::string refusal_text(const Diagnosis& diagnosis, bool name_process) {
  const Failure& failure = *diagnosis.refusal.failure;
  const Process& process = *diagnosis.refusal.process;
  const std::string where =
      name_process && (process.rank || process.pid) ? " in " + process_text(process) : "";
  const bool on_device = failure.pool.memory == Memory::kDevice;
  const std::string who = is_framework(failure.pool)             ? pool_text(failure.pool)
                          : on_device                            ? device_text(failure.pool.device)
                          : failure.pool.memory == Memory::kHost ? "the host"
                                                                 : "the driver";
  // A pool's name is written as it is.
  const std::string subject = who == failure.pool.name ? who : capitalized(who);
  if (!failure.requested) {
    return fmt::format("{} refused a call of unknown size{}{}.", subject, where,
                       failure.call.empty() ? "" : " (" + failure.call + ")");
  }
  const std::string site = site_text(site_of(failure.site), "to");
  const char* kind = failure.pool.memory == Memory::kPinned    ? " of pinned host memory"
                     : failure.pool.memory == Memory::kManaged ? " of managed memory"
                                                               : "";
  return fmt::format("{} refused {}{}{}{}.", subject, request_text(failure), kind, where,
                     site.empty() ? "" : " " + site);
}

std::string reason_text(const Diagnosis& diagnosis, const DeviceAccount* account) {
  const Budget& budget = diagnosis.budget;
  switch (diagnosis.cause) {
    case Cause::kPinnedHost:
      return pinned_reason(diagnosis);
    case Cause::kHeldElsewhere:
      return elsewhere_reason(diagnosis, account);
    case Cause::kOversizedRequest:
      return fmt::format("That one request is {} more than {}.",
                         size_text(budget.request - budget.limit), limit_text(diagnosis));
    case Cause::kGrowth:
      return growth_reason(diagnosis);
    case Cause::kFragmentation:
      return fragmentation_reason(diagnosis);
    case Cause::kCapacity:
      return capacity_reason(diagnosis);
    default:
      return undetermined_reason(diagnosis);
  }
}

std::vector<std::string> contributions_to(const Diagnosis& diagnosis) {
  const Budget& budget = diagnosis.budget;
  const Cause cause = diagnosis.cause;
  std::vector<std::string> parts;
  const Range unreserved = budget.limit - budget.reserved;
  if (const auto padding = decisive_padding(diagnosis)) {
    parts.push_back(fmt::format("{} of what is in use is padding, in chunks that were not split.",
                                size_text(*padding)));
  } else if (cause == Cause::kCapacity && budget.idle.least > budget.request.most / 10) {
    parts.push_back(fmt::format(
        "That counts the {} free in the pool{}, so no setting against fragmentation helps.",
        size_text(budget.idle),
        unreserved.least >= kMiB ? " and the " + size_text(unreserved) + " not yet reserved" : ""));
  }
  if (cause == Cause::kHeldElsewhere && is_framework(diagnosis.refusal.failure->pool) &&
      surely_fits(budget.request, budget.idle)) {
    parts.push_back(fmt::format("Fragmentation contributes: {} is free in the pool, in pieces.",
                                size_text(budget.idle)));
  }
  const bool device_bound = !budget.held_by_configured_limit() || budget.limit_follows_device;
  if (cause != Cause::kHeldElsewhere && device_bound &&
      budget.outside.least > budget.device_total.most / 10) {
    parts.push_back(fmt::format("{} of the device's {} is held outside this pool.",
                                capitalized(size_text(budget.outside)),
                                size_text(budget.device_total)));
  }
  if (cause == Cause::kFragmentation && budget.limit_presumed &&
      !surely_fits(budget.request, budget.idle)) {
    parts.emplace_back("This presumes that the device had free what the limit still allowed.");
  }
  if (cause != Cause::kGrowth && diagnosis.growth && diagnosis.growth->matters()) {
    parts.push_back("Memory is also growing. " + warning_text(*diagnosis.growth, false));
  }
  return parts;
}

}  // namespace oomtape
