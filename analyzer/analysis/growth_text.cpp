#include "analyzer/analysis/growth_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

// With this many chunks kept of each step, it is the step's whole graph that is kept.
constexpr std::uint64_t kChunksOfGraph = 4;

std::string amount_text(double bytes) {
  return size_text(static_cast<Bytes>(std::llround(std::min(bytes, 1e18))));
}

std::string time_rate_text(double bytes_per_second) {
  if (bytes_per_second >= kMiB) return amount_text(bytes_per_second) + " a second";
  if (60 * bytes_per_second >= kMiB) return amount_text(60 * bytes_per_second) + " a minute";
  return amount_text(3600 * bytes_per_second) + " an hour";
}

std::string source_text(const GrowthSource& source) {
  const std::string site = site_text(site_of(source.site));
  const std::string whose = site.empty() ? "" : " " + site;
  if (!source.trend.count) return "a tensor that is replaced by a larger one," + whose;
  return count_text(*source.trend.count, "chunk") + whose;
}

std::string torch_remedy_text(const Growth& growth) {
  std::uint64_t chunks = 0;
  for (const GrowthSource& source : growth.sources) chunks += source.trend.count.value_or(0);
  const GrowthSource& last = *std::ranges::max_element(
      growth.sources, {}, [](const GrowthSource& source) { return source.trend.latest->born; });
  const Frame* frame = first_meaningful_frame(site_of(last.site).stack);
  if (chunks < kChunksOfGraph * growth.steps || growth.sources.size() == 1 || frame == nullptr) {
    return "If a list holds them, store .item() or .detach().cpu() instead.";
  }
  return fmt::format(
      "So much of each step stays when a result is stored or summed with its autograd graph. The "
      "last one kept is from {}: use its .item() or .detach().",
      call_text(*frame));
}

// How such a thing is usually kept by mistake, and how to keep it on the host instead.
std::string remedy_text(const Growth& growth) {
  if (!growth.sources.front().trend.count) {
    return "Collect the pieces on the host and join them once, or bound its size.";
  }
  switch (growth.pool->identity.allocator) {
    case Allocator::kTorch:
      return torch_remedy_text(growth);
    case Allocator::kBfc:
      return "If a list holds them, store NumPy copies instead; if the loop adds ops or variables "
             "to a graph, make them before it.";
    default:
      return "Free each one when its step is done, or reuse one buffer.";
  }
}

std::string phase_text(const Phase& phase) {
  const std::string steps = number_text(phase.steps);
  switch (phase.kind) {
    case Phase::Kind::kStartUp:
      return "start-up";
    case Phase::Kind::kWarmUp:
      return steps + " of warm-up";
    case Phase::Kind::kSteady:
      return steps + " steady";
    case Phase::Kind::kEvaluation:
      return phase.steps == 0 ? "then evaluation" : "and " + steps + " of evaluation";
    default:
      return phase.steps == 0 ? "then something new" : "and " + steps + " of another loop";
  }
}

}  // namespace

std::string rate_text(const Trend& trend) {
  const double every = std::round(trend.steps_per_rise);
  if (every < 2) return amount_text(trend.bytes_per_step) + " a step";
  return fmt::format("{} every {:.0f} steps",
                     amount_text(trend.bytes_per_step * trend.steps_per_rise), every);
}

std::string growth_text(const Growth& growth) {
  const GrowthSource& largest = growth.sources.front();
  const bool alone = growth.sources.size() == 1;
  return fmt::format(
      "{} has accumulated over {}, at {} ({}){} {}", size_text(growth.accumulated),
      count_text(growth.steps, growth.in_evaluation ? "evaluation step" : "step"),
      rate_text(alone ? largest.trend : Trend{.bytes_per_step = growth.bytes_per_step}),
      time_rate_text(growth.bytes_per_second),
      alone ? ":"
            : fmt::format(", from {} places. The most, {}, is", growth.sources.size(),
                          size_text(largest.trend.accumulated)),
      source_text(largest));
}

std::string warning_text(const Growth& growth, bool name_process) {
  std::string text =
      fmt::format("In {}{}, {}.", pool_text(growth.pool->identity),
                  name_process ? " of " + process_text(*growth.process) : "", growth_text(growth));
  if (const auto& forecast = growth.forecast) {
    const std::chrono::duration<double> left(std::min(forecast->seconds, 1e12));
    text += fmt::format(" At that rate it {} the limit of {} in about {} ({}).",
                        growth.process->fate == Fate::kRunning ? "reaches" : "would reach",
                        size_text(forecast->limit), count_text(forecast->steps, "more step"),
                        duration_text(std::chrono::duration_cast<Duration>(left)));
  }
  return text;
}

Advice advise_on_growth(const Growth& growth) {
  const GrowthSource& largest = growth.sources.front();
  const Site& site = site_of(largest.site);
  const Frame* frame = first_meaningful_frame(site.stack);
  std::string maker = site.op;
  if (frame != nullptr) maker += (maker.empty() ? "" : " in ") + call_text(*frame);
  if (maker.empty()) maker = "each step";
  return {largest.trend.count ? fmt::format("Stop keeping what {} allocates.", maker)
                              : fmt::format("Stop regrowing the tensor of {}.", maker),
          fmt::format("That adds {}, so more memory only puts the end off. {}",
                      rate_text(largest.trend), remedy_text(growth))};
}

std::string course_text(const Course& course) {
  if (course.found_by == Loop::Evidence::kRecurrence) {
    return fmt::format(
        "none, as requests come in no fixed order. In their place stand {}{} of {} on average, "
        "cut where one request recurs",
        course.exact ? "" : "about ", count_text(course.steps, "interval"),
        duration_text(course.step_time));
  }
  std::vector<std::string> phases;
  phases.reserve(course.phases.size());
  for (const Phase& phase : course.phases) phases.push_back(phase_text(phase));
  return fmt::format("{}{} of {} each: {}", course.exact ? "" : "about ",
                     count_text(course.steps, "step"), duration_text(course.step_time),
                     joined(phases, ", "));
}

std::string spike_text(const Spike& spike, const Failure& failure) {
  std::string text = fmt::format("A normal step peaks at {}, and this needs {}.",
                                 size_text(spike.usual_peak), size_text(spike.demand));
  if (spike.new_call != nullptr) {
    text += fmt::format(" What is new is {}.", call_text(*spike.new_call));
  }
  const Bytes request = failure.requested->bytes;
  const bool larger =
      spike.usual_request && request > *spike.usual_request + *spike.usual_request / 10;
  if (larger && *spike.usual_request > 0) {
    const double times = static_cast<double>(request) / static_cast<double>(*spike.usual_request);
    text += fmt::format(" The request is {:g} times the usual {}.",
                        times < 10 ? std::round(10 * times) / 10 : std::round(times),
                        size_text(*spike.usual_request));
  } else if (!spike.excesses.empty()) {
    const Excess& most = spike.excesses.front();
    text += fmt::format(" {} goes to {}, against {} then.", size_text(most.now), most.name,
                        most.usual == 0 ? "nothing" : size_text(most.usual));
  }
  return text;
}

}  // namespace oomtape
