#include "analyzer/output/text_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analysis/explanation.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/growth_text.h"
#include "analyzer/analysis/refusal_text.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/model/log_line.h"
#include "analyzer/output/occupancy.h"
#include "analyzer/output/phrases.h"
#include "analyzer/output/terminal.h"
#include "analyzer/output/text_lists.h"
#include "analyzer/output/text_ranks.h"

namespace oomtape {
namespace {

// What fits one screen. The JSON has all of each list.
constexpr std::size_t kRequestFrames = 5;
constexpr std::size_t kCrashFrames = 3;
constexpr std::size_t kHolderRows = 4;
constexpr std::size_t kWedgeRows = 2;
constexpr std::size_t kGrowthRows = 3;
constexpr std::size_t kDeviceRows = 5;
constexpr std::size_t kHeadroomRows = 8;
constexpr std::size_t kNoteRows = 6;
constexpr std::size_t kRoomForAges = 60;
constexpr std::size_t kBarCells = 60;
constexpr std::string_view kBarLegend = "# in use  : mixed  . free";
constexpr std::size_t kShareWidth = 16;  // of a size and a percentage

// With `fall_back`, a stack of nothing but noise still shows its innermost function.
void write_stack(Page& page, const Stack& stack, std::size_t most, bool fall_back) {
  auto frames = telling_frames(stack, most);
  if (frames.empty()) {
    const auto named =
        std::ranges::find_if(stack, [](const Frame& frame) { return !frame.function.empty(); });
    if (named != stack.end() && fall_back) frames = {&*named};
  }
  const auto is_users = [](const Frame* frame) { return role_of(*frame) == FrameRole::kUser; };
  const bool mixed = !std::ranges::all_of(frames, is_users);
  for (const Frame* frame : frames) {
    page.row(fmt::format("{} {}  {}{}", mixed && is_users(frame) ? '>' : ' ', function_text(*frame),
                         place_text(*frame), frame->inlined ? " (inlined)" : ""));
  }
}

void write_request(Page& page, const Refusal& refusal) {
  const Failure& failure = *refusal.failure;
  const Process& process = *refusal.process;
  const Site& site = site_of(failure.site);
  std::vector<std::string> facts{request_text(failure)};
  if (failure.requested && failure.requested->precision == Precision::kExact) {
    facts[0] += fmt::format(" ({} bytes)", number_text(failure.requested->bytes));
  }
  if (site.shape) facts.push_back(tensor_text(site));
  if (!site.op.empty()) facts.push_back("op " + site.op);
  if (failure.requested && !failure.call.empty()) facts.push_back("by " + failure.call);
  if (process.pid || process.rank) facts.push_back(process_text(process));
  if (failure.line) {
    facts.push_back(cite(*failure.line));
  } else if (failure.time && process.started) {
    facts.push_back(duration_text(*failure.time - *process.started) + " into the run");
  }
  facts.emplace_back(name_of(refusal.outcome));
  page.section("Request");
  page.text(joined(facts, ", "));

  const Failure& driver = refusal.absorbed.empty() ? failure : *refusal.absorbed.front();
  if (&driver == &failure && !failure.back_offs.empty()) {
    page.text(fmt::format("The back-off that followed was refused too, down to {}.",
                          size_text(failure.back_offs.back())));
  } else if (&driver != &failure && driver.requested) {
    page.text(fmt::format(
        "The driver refused {}{}{}.", size_text(driver.requested->bytes), line_text(driver.line),
        driver.back_offs.empty() ? ""
                                 : fmt::format(" and {}, down to {}",
                                               count_text(driver.back_offs.size(), "smaller size"),
                                               size_text(driver.back_offs.back()))));
  }
  write_stack(page, site.stack, kRequestFrames, false);
}

void write_pool(Page& page, const Diagnosis& diagnosis) {
  const Failure& failure = *diagnosis.refusal.failure;
  const Budget& budget = diagnosis.budget;
  const bool framework = is_framework(failure.pool);
  std::vector<std::string> figures;
  const auto add = [&](const char* name, const Range& range) {
    if (range.stated || range.least > 0)
      figures.push_back(fmt::format("{} {}", name, size_text(range)));
  };
  if (budget.configured_limit) add("limit", *budget.configured_limit);
  add(framework ? "in use" : "in use directly", budget.in_use);
  if (!framework) {
    add("free on the device", budget.device_free);
  } else {
    if (!budget.in_use.stated) add("reserved", budget.reserved);
    add("free", budget.idle);
    add("largest free piece", budget.largest_free);
  }
  if (const auto free = budget.idle.stated; free > 0 && budget.largest_free.stated) {
    figures.push_back("fragmentation " +
                      percent_text(saturating_sub(*free, *budget.largest_free.stated), *free));
  }
  page.section("Pool");
  if (!figures.empty()) page.text(pool_text(failure.pool) + ": " + joined(figures, ", "));
  const std::size_t cells = std::min(kBarCells, page.room() - 2);
  if (const std::string bar = failure.state ? occupancy_bar(*failure.state, cells) : "";
      !bar.empty()) {
    const bool one_row = bar.size() + kBarLegend.size() + 3 <= page.room();
    page.row(fmt::format("[{}] {}", bar, one_row ? kBarLegend : ""));
    if (!one_row) page.row(kBarLegend);
  }
}

void write_share(Page& page, Bytes bytes, Bytes whole, const std::string& name) {
  page.row(fmt::format("{:>9} {:>4}  {}", size_text(bytes), percent_text(bytes, whole), name));
}

// The name gives way to what follows it, as the line is at its end.
void write_holder(Page& page, const Holder& holder, Bytes whole) {
  const std::string age = holder.ages && page.room() >= kRoomForAges
                              ? fmt::format("{:<15}", age_text(*holder.ages, holder.bytes))
                              : "";
  const std::string count = times_text(holder.count.value_or(1));
  const std::size_t room = saturating_sub(page.room(), kShareWidth + age.size() + count.size());
  const bool with_tensor =
      !holder.tensor.empty() && holder.name.size() + holder.tensor.size() + 2 <= room;
  write_share(
      page, holder.bytes, whole,
      age + shortened(holder.name, room) + (with_tensor ? ", " + holder.tensor : "") + count);
}

void write_holder_rows(Page& page, const Holders& holders, std::size_t rows) {
  const Bytes total = total_of(holders);
  const std::size_t shown = holders.size() <= rows + 1 ? holders.size() : rows;
  Bytes rest = total;
  for (const Holder& holder : std::span(holders).first(shown)) {
    write_holder(page, holder, total);
    rest -= holder.bytes;
  }
  if (rest > 0) write_share(page, rest, total, count_text(holders.size() - shown, "other"));
}

void write_holders(Page& page, const Report& report) {
  // The device's account, or the summary, says the same.
  if (report.holders.empty() || report.verdict.cause == Cause::kHeldElsewhere) return;
  page.section("Holders");
  page.row("of " + report.holders_of);
  write_holder_rows(page, report.holders, kHolderRows);
}

void write_wedges(Page& page, const WedgeHolders& wedges) {
  page.section("Wedges");
  page.row(fmt::format("without these {}, a piece of {} would be free",
                       size_text(total_of(wedges.holders)), size_text(wedges.piece)));
  write_holder_rows(page, wedges.holders, kWedgeRows);
}

// The verdict has named the largest source. This adds who calls it, and the others.
void write_growth(Page& page, const Growth& growth) {
  page.section("Growth");
  const auto& sources = growth.sources;
  const std::size_t shown = std::min(sources.size(), kGrowthRows);
  for (const GrowthSource& source : std::span(sources).first(shown)) {
    const Site& site = site_of(source.site);
    const std::vector<const Frame*> frames = user_frames(site.stack);
    const Frame* caller = users_caller(site.stack);
    std::string where;
    if (site.op.empty() && caller != nullptr) where = " in " + line_name(*caller);
    if (!site.op.empty() && !frames.empty()) where = " from " + line_name(*frames.front());
    page.row(fmt::format("{:>9}  {}: {}{}", size_text(source.trend.accumulated),
                         rate_text(source.trend), site_name(site), where));
  }
  if (shown < sources.size()) {
    page.row(fmt::format("{} more, in --json", number_text(sources.size() - shown)));
  }
}

void write_device(Page& page, const DeviceAccount& account, const char* when) {
  page.section("Device");
  page.row(fmt::format("{} {}: {} free of {}", device_text(account.ordinal), when,
                       size_text(account.free), size_text(account.total)));
  Bytes rest = 0;
  for (std::size_t i = 0; i < account.parts.size(); ++i) {
    const DevicePart& part = account.parts[i];
    if (i < kDeviceRows) {
      write_share(page, part.bytes, account.total, part.name);
    } else {
      rest += part.bytes;
    }
  }
  if (rest > 0) {
    write_share(page, rest, account.total,
                count_text(account.parts.size() - kDeviceRows, "smaller part"));
  }
  const auto remainder = static_cast<Bytes>(std::abs(account.remainder));
  if (remainder == 0) return;
  write_share(page, remainder, account.total,
              account.remainder > 0 ? "remainder: " + account.remainder_name
                                    : "counted twice, since the readings are not of one instant");
}

void write_headroom(Page& page, std::vector<Headroom> headroom) {
  if (headroom.size() > kHeadroomRows) {
    std::ranges::stable_sort(headroom, {}, &Headroom::left);
    headroom.resize(kHeadroomRows);
  }
  page.section("Headroom");
  for (const Headroom& item : headroom) {
    page.row(fmt::format("{}: {} at the peak{}", item.name, size_text(item.peak),
                         item.limit ? fmt::format(", which left {} of {}", size_text(item.left()),
                                                  size_text(*item.limit))
                                    : ""));
  }
}

void write_death(Page& page, const Death& death, const std::string& summary) {
  const Process* process = death.process;
  const bool named = process != nullptr && (process->pid || process->rank);
  const bool said = summary.find(death.reason) != std::string::npos;
  page.section("Crash", Tone::kBad);
  page.text(fmt::format("{}{}. {}", death.what, named ? " in " + process_text(*process) : "",
                        said ? "" : death.reason));
  write_stack(page, death.crash.stack, kCrashFrames, true);
}

void write_advice(Page& page, const std::vector<Advice>& advice) {
  page.section("Advice", Tone::kGood);
  for (std::size_t i = 0; i < advice.size(); ++i) {
    page.text(fmt::format("{}. {} {}", i + 1, advice[i].change, advice[i].evidence), 3);
  }
}

void write_notes(Page& page, const Report& report) {
  page.section("Notes");
  if (const auto& failure = report.verdict.failure;
      failure && failure->refusal.failure->line && !failure->refusal.failure->thread) {
    page.text(precision_of(*failure->refusal.failure));
  }
  page.list(report.notes, kNoteRows, ", in --json");
}

}  // namespace

void write_text_report(std::ostream& out, const Report& report) {
  const Verdict& verdict = report.verdict;
  Page page(out);
  page.paragraph(headline_of(report), tone_of(report));
  page.paragraph(report.summary + " " + joined(report.details, " "));
  if (verdict.failure && verdict.cause != Cause::kHostMemory) {
    write_request(page, verdict.failure->refusal);
    write_pool(page, *verdict.failure);
  }
  if (report.wedges) write_wedges(page, *report.wedges);
  if (report.course) {
    page.section("Steps");
    page.text(course_text(*report.course));
  }
  if (report.growth && (report.growth->matters() || verdict.cause == Cause::kGrowth)) {
    write_growth(page, *report.growth);
  }
  write_headroom(page, report.headroom);
  write_holders(page, report);
  if (report.device)
    write_device(page, *report.device, verdict.failure ? "at the failure" : "at the end");
  if (verdict.death && !verdict.kill) write_death(page, *verdict.death, report.summary);
  write_ranks(page, report);
  write_advice(page, report.advice);
  if (!report.useless.empty()) page.text("Of no help here: " + joined(report.useless, ", ") + ".");
  write_notes(page, report);
  write_other_failures(page, report);
  write_runs(page, report);
}

}  // namespace oomtape
