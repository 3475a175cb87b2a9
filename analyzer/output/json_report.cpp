#include "analyzer/output/json_report.h"

#include <map>
#include <ostream>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/model/log_line.h"
#include "analyzer/output/json_object.h"
#include "analyzer/output/json_ranks.h"

namespace oomtape {
namespace {

Json frame_json(const Frame& frame) {
  return Object()
      .set("function", frame.function)
      .set("file", frame.file)
      .set("line", frame.line)
      .set("module", frame.module)
      .set("offset", frame.offset)
      .set("inlined", frame.inlined)
      .set("python", frame.python)
      .done();
}

Json stack_json(const Stack& stack) { return array_of(stack, frame_json); }

// The fields that every refusal has, whether or not the tape kept more than its count.
Object refusal_object(const Process& process, const PoolIdentity& pool, const SiteRef& site_ref,
                      Outcome outcome, const Diagnosis* diagnosis) {
  static const Failure uncounted;
  static const Budget no_budget;
  const Failure& failure = diagnosis != nullptr ? *diagnosis->refusal.failure : uncounted;
  const Budget& budget = diagnosis != nullptr ? diagnosis->budget : no_budget;
  const Range requested = Range::of(failure.requested);
  const Site& site = site_of(site_ref);
  // The driver's pool is given whole, as in `pools`; the budget leaves out frameworks' regions.
  const Range in_use = is_framework(pool) ? budget.in_use : Range::of(failure.figures.in_use);

  Json bounds = Json::object();
  Object object;
  const auto figure = [&](const char* key, const Range& range) {
    object.set(key, range.stated);
    if (range.exact() || range.unknown()) return;
    const auto most = range.most == kUnbounded ? std::nullopt : std::optional(range.most);
    bounds[key] = Object().set("least", range.least).set("most", most).done();
  };
  figure("requested_bytes", requested);
  object.set("exact", requested.stated ? std::optional(requested.exact()) : std::nullopt)
      .set("memory", name_of(pool.memory))
      .set("outcome", name_of(outcome))
      .put("cause", diagnosis != nullptr && !diagnosis->may_be_growth()
                        ? Json(name_of(diagnosis->cause))
                        : Json())
      .set("pool", pool.name)
      .set("device", pool.device)
      .set("rank", process.rank)
      .set("pid", process.pid)
      .set("op", site.op)
      .set("shape", site.shape)
      .set("dtype", site.dtype)
      .put("stack", stack_json(site.stack));
  figure("limit_bytes", budget.configured_limit.value_or(Range{}));
  figure("in_use_bytes", in_use);
  figure("free_bytes", budget.idle);
  figure("largest_free_bytes", budget.largest_free);
  figure("effective_limit_bytes", budget.limit);
  figure("device_free_bytes", budget.device_free);
  figure("device_total_bytes", budget.device_total);
  object.put("bounds", std::move(bounds))
      .put("number", diagnosis != nullptr ? Json(diagnosis->refusal.number) : Json())
      .set("call", failure.call)
      .set("back_offs", failure.back_offs)
      .set("step", failure.step)
      .set("thread", failure.thread)
      .set("time", failure.time)
      .set("line", number_of(failure.line))
      .set("log", log_of(failure.line));
  return object;
}

Json failure_json(const Diagnosis& diagnosis) {
  const Refusal& refusal = diagnosis.refusal;
  const Failure& failure = *refusal.failure;
  return refusal_object(*refusal.process, failure.pool, failure.site, refusal.outcome, &diagnosis)
      .done();
}

Json group_json(const FailureGroup* group) {
  return refusal_object(*group->process, group->pool, group->site, group->outcome,
                        group->first ? &*group->first : nullptr)
      .set("count", group->count)
      .put("latest_number", group->first ? Json(group->latest_number) : Json())
      .set("largest_request_bytes", group->largest_request)
      .done();
}

Json crash_json(const Death& death) {
  static const Process unrecorded;
  const Process& process = death.process != nullptr ? *death.process : unrecorded;
  return Object()
      .set("signal", death.crash.signal)
      .set("fault_address", death.crash.fault_address)
      .put("stack", stack_json(death.crash.stack))
      .set("pid", process.pid)
      .set("rank", process.rank)
      .set("thread", death.crash.thread)
      .set("stack_overflow", death.crash.stack_overflow)
      .set("line", number_of(death.crash.line))
      .set("log", log_of(death.crash.line))
      .set("link", name_of(death.link))
      .set("reason", death.reason)
      .done();
}

Json kill_json(const HostKill& kill) {
  return Object()
      .set("observed", kill.observed)
      .set("pid", kill.victim != nullptr ? kill.victim->pid : std::nullopt)
      .set("limit_bytes", kill.limit)
      .set("used_bytes", kill.used)
      .done();
}

Object account_object(const DeviceAccount& account) {
  const auto part_json = [](const DevicePart& part) {
    return Object()
        .set("kind", name_of(part.kind))
        .set("name", part.name)
        .set("bytes", part.bytes)
        .done();
  };
  Object object;
  object.set("device", account.ordinal)
      .set("total_bytes", account.total)
      .set("free_bytes", account.free)
      .put("parts", array_of(account.parts, part_json))
      .set("remainder_bytes", account.remainder)
      .set("remainder", account.remainder_name);
  return object;
}

Json device_json(const Process& process, const Device& device) {
  Json samples = Json::array();
  for (const DeviceSample& sample : device.samples) {
    if (const auto account = account_for(process, device.ordinal, sample, {})) {
      samples.push_back(account_object(*account).set("time", sample.time).done());
    }
  }
  return Object()
      .set("device", device.ordinal)
      .set("name", device.name)
      .set("uuid", device.uuid)
      .put("samples", std::move(samples))
      .done();
}

Json pool_json(const Pool& pool) {
  const auto at_end = [&](auto measure) { return pool.end ? Json(measure(*pool.end)) : Json(); };
  return Object()
      .set("name", pool.identity.name)
      .set("memory", name_of(pool.identity.memory))
      .set("device", pool.identity.device)
      .put("in_use_bytes", at_end([](const PoolState& end) { return end.in_use(); }))
      .put("live_count",
           at_end([](const PoolState& end) { return end.chunks.size() + end.omitted_count; }))
      .set("peak_in_use_bytes", pool.peak_in_use)
      .put("reserved_bytes", at_end([](const PoolState& end) { return end.reserved(); }))
      .set("allocations", pool.allocations)
      .set("limit_bytes", pool.limit)
      .set("grows", pool.grows)
      .done();
}

Json process_json(const Process& process, const std::vector<const FailureGroup*>& failures) {
  return Object()
      .set("pid", process.pid)
      .set("host", process.host)
      .set("rank", process.rank)
      .set("local_rank", process.local_rank)
      .set("complete", process.complete)
      .put("pools", array_of(process.pools, pool_json))
      .put("failures", array_of(failures, group_json))
      .put("devices",
           array_of(process.devices, [&](const Device& d) { return device_json(process, d); }))
      .set("command", process.command)
      .set("framework", process.framework ? process.framework->name : "")
      .set("framework_version", process.framework ? process.framework->version : "")
      .set("fate", name_of(process.fate))
      .set("exit_code", process.exit_code)
      .put("signal", process.crash ? Json(process.crash->signal) : Json())
      .set("notes", process.notes)
      .done();
}

Object run_object(const Run& run) {
  Object object;
  object.set("id", run.id)
      .set("started", run.started)
      .set("first_line", number_of(run.first_line))
      .set("last_line", number_of(run.last_line))
      .set("command", run.command);
  return object;
}

Json other_run_json(const OtherRun& other) {
  return run_object(*other.run)
      .set("cause", name_of(other.cause))
      .set("summary", other.gist)
      .set("later", other.later)
      .done();
}

Json ages_json(const Ages& ages) {
  return Object()
      .set("start_up_bytes", ages.start_up)
      .set("earlier_steps_bytes", ages.earlier_steps)
      .set("this_step_bytes", ages.this_step)
      .done();
}

Json holder_json(const Holder& holder) {
  return Object()
      .set("name", holder.name)
      .set("bytes", holder.bytes)
      .set("count", holder.count)
      .set("op", holder.op)
      .set("line", holder.line)
      .set("tensor", holder.tensor)
      .put("age", holder.ages ? ages_json(*holder.ages) : Json())
      .done();
}

Json source_json(const GrowthSource& source) {
  const Site& site = site_of(source.site);
  const Frame* frame = first_meaningful_frame(site.stack);
  return Object()
      .set("name", site_name(site))
      .set("line", frame != nullptr ? line_name(*frame) : "")
      .set("kind", source.trend.count ? "piles_up" : "regrown")
      .set("bytes", source.trend.accumulated)
      .set("count", source.trend.count)
      .set("bytes_per_step", source.trend.bytes_per_step)
      .set("every_steps", source.trend.steps_per_rise)
      .set("op", site.op)
      .set("shape", site.shape)
      .set("dtype", site.dtype)
      .put("stack", stack_json(site.stack))
      .done();
}

Json growth_json(const Growth& growth) {
  const auto& forecast = growth.forecast;
  return Object()
      .set("pool", growth.pool->identity.name)
      .set("pid", growth.process->pid)
      .set("rank", growth.process->rank)
      .set("accumulated_bytes", growth.accumulated)
      .set("steps", growth.steps)
      .set("bytes_per_step", growth.bytes_per_step)
      .set("bytes_per_second", growth.bytes_per_second)
      .put("limit_bytes", forecast ? Json(forecast->limit) : Json())
      .put("steps_to_limit", forecast ? Json(forecast->steps) : Json())
      .put("seconds_to_limit", forecast ? Json(forecast->seconds) : Json())
      .put("sources", array_of(growth.sources, source_json))
      .done();
}

Json course_json(const Course& course) {
  static constexpr std::array kEvidence{"pattern", "step_id", "recurrence"};
  const auto phase_json = [](const Phase& phase) {
    return Object()
        .set("name", name_of(phase.kind))
        .set("steps", phase.steps)
        .set("start", phase.start)
        .done();
  };
  return Object()
      .set("pool", course.pool->identity.name)
      .set("count", course.steps)
      .set("exact", course.exact)
      .set("found_by", kEvidence[static_cast<std::size_t>(course.found_by)])
      .set("seconds_per_step", seconds(course.step_time))
      .put("phases", array_of(course.phases, phase_json))
      .done();
}

Json spike_json(const Spike& spike) {
  const auto excess_json = [](const Excess& excess) {
    return Object()
        .set("name", excess.name)
        .set("bytes", excess.now)
        .set("usual_bytes", excess.usual)
        .done();
  };
  return Object()
      .set("usual_peak_bytes", spike.usual_peak)
      .set("needed_bytes", spike.demand)
      .set("usual_request_bytes", spike.usual_request)
      .put("new_call", spike.new_call != nullptr ? frame_json(*spike.new_call) : Json())
      .put("excess", array_of(spike.excesses, excess_json))
      .done();
}

Json wedges_json(const WedgeHolders& wedges) {
  return Object()
      .set("piece_bytes", wedges.piece)
      .put("holders", array_of(wedges.holders, holder_json))
      .done();
}

Json advice_json(const Advice& advice) {
  return Object().set("change", advice.change).set("evidence", advice.evidence).done();
}

Json headroom_json(const Headroom& item) {
  return Object()
      .set("name", item.name)
      .set("peak_bytes", item.peak)
      .set("limit_bytes", item.limit)
      .done();
}

}  // namespace

void write_json_report(std::ostream& out, const Report& report) {
  const Verdict& verdict = report.verdict;
  std::map<const Process*, std::vector<const FailureGroup*>> failures;
  for (const FailureGroup& group : report.failures) failures[group.process].push_back(&group);
  const Json head =
      Object()
          .set("cause", name_of(verdict.cause))
          .set("summary", report.summary)
          .set("details", report.details)
          .put("failure", verdict.failure ? failure_json(*verdict.failure) : Json())
          .put("crash", verdict.death ? crash_json(*verdict.death) : Json())
          .put("holders", array_of(report.holders, holder_json))
          .set("holders_of", report.holders_of)
          .put("advice", array_of(report.advice, advice_json))
          .set("would_not_help", report.useless)
          .put("growth", report.growth ? growth_json(*report.growth) : Json())
          .put("steps", report.course ? course_json(*report.course) : Json())
          .put("spike", report.spike ? spike_json(*report.spike) : Json())
          .put("wedges", report.wedges ? wedges_json(*report.wedges) : Json())
          .put("device", report.device ? account_object(*report.device).done() : Json())
          .put("host_kill", verdict.kill ? kill_json(*verdict.kill) : Json())
          .put("headroom", array_of(report.headroom, headroom_json))
          .put("job", job_json(report))
          .set("notes", report.notes)
          .put("run", run_object(*verdict.run).done())
          .put("other_runs", array_of(report.other_runs, other_run_json))
          .done();
  // The processes are written one by one, since there may be thousands.
  const std::string opening = json_text(head);
  out << opening.substr(0, opening.rfind('\n')) << ",\n  \"processes\": [";
  const char* separator = "\n";
  for (const Process& process : verdict.run->processes) {
    // Nested as deep as it will be, for the indentation.
    const std::string text =
        json_text(Json::array({Json::array({process_json(process, failures[&process])})}));
    constexpr std::size_t kBrackets = sizeof "[\n  [\n" - 1;
    out << std::exchange(separator, ",\n") << text.substr(kBrackets, text.size() - 2 * kBrackets);
  }
  out << "\n  ]\n}\n";
}

}  // namespace oomtape
