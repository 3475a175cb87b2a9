#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include "analyzer/analysis/wording.h"
#include "analyzer/output/overview_output.h"
#include "analyzer/output/terminal.h"

namespace oomtape {
namespace {

constexpr std::size_t kMostByRank = 16;
constexpr std::size_t kWarnings = 2;
constexpr std::size_t kNotes = 2;
constexpr std::size_t kFewestTableRows = 4;
constexpr std::size_t kWidestCell = 26;
constexpr std::size_t kNarrowestHolder = 20;
constexpr std::size_t kGap = 2;
// Less than this share of the limit is tight.
constexpr Bytes kTightShare = 20;

struct Column {
  const char* title;
  bool is_figure;
  std::size_t need;  // on a narrow screen, the least needed go first
};
constexpr std::array kColumns{
    Column{"PROCESS", false, 9}, Column{"POOL", false, 6},  Column{"IN USE", true, 7},
    Column{"PEAK", true, 2},     Column{"LIMIT", true, 1},  Column{"HEADROOM", true, 8},
    Column{"MAX HOLE", true, 4}, Column{"GROWTH", true, 5}, Column{"TOP HOLDER", false, 3}};

struct Row {
  std::array<std::string, kColumns.size()> cells;
  Tone tone = Tone::kPlain;
  std::size_t place = 0;  // of its process in the table's order
};

std::string cell(std::optional<Bytes> bytes) { return bytes ? size_text(*bytes) : "-"; }

bool is_stuck(const Vitals& vitals) {
  return vitals.refusal && vitals.refusal->outcome == Outcome::kFatal;
}

std::string label_of(const Vitals& vitals) {
  const Process& process = vitals.process;
  const std::string state =
      process.crash ? signal_text(process.crash->signal) : name_of(process.fate);
  return process_text(process) + (vitals.may_be_running() ? "" : " " + state);
}

Row row_of(const Vitals& vitals, const PoolVitals& pool) {
  const bool grows = vitals.growth && vitals.growth->pool == pool.pool.name;
  const bool refused = vitals.refusal && vitals.refusal->pool == pool.pool.name;
  const bool tight =
      &pool == vitals.pools.data() && pool.limit && *pool.headroom() < *pool.limit / kTightShare;
  const std::string growth =
      grows ? "+" + size_text(static_cast<Bytes>(vitals.growth->bytes_per_step)) + "/step"
      : vitals.growth_checked ? "none"
                              : "?";
  return {{label_of(vitals), pool.pool.name, cell(pool.in_use), cell(pool.peak), cell(pool.limit),
           cell(pool.headroom()), cell(pool.largest_free), growth,
           pool.holders.empty() ? "" : pool.holders.front().name},
          refused && is_stuck(vitals) ? Tone::kBad
          : refused || grows || tight ? Tone::kWarning
                                      : Tone::kPlain};
}

std::vector<Row> rows_of(const Overview& overview, const std::vector<std::size_t>& order,
                         bool all_pools) {
  std::vector<Row> rows;
  for (std::size_t place = 0; place < order.size(); ++place) {
    const Vitals& vitals = overview.processes[order[place]];
    if (vitals.pools.empty()) rows.push_back({{label_of(vitals), "none yet"}, Tone::kPlain, place});
    for (const PoolVitals& pool : vitals.pools) {
      Row row = row_of(vitals, pool);
      row.place = place;
      const bool is_first = &pool == vitals.pools.data();
      if (is_first || row.tone != Tone::kPlain || (all_pools && pool.peak != 0)) {
        rows.push_back(std::move(row));
      }
    }
  }
  return rows;
}

// Zero for a column that does not fit. The last takes what is left.
std::array<std::size_t, kColumns.size()> widths_of(const std::vector<Row>& rows, std::size_t room) {
  std::array<std::size_t, kColumns.size()> widths{};
  room += kGap;
  for (std::size_t need = kColumns.size(); need > 0; --need) {
    const std::size_t index = std::ranges::find(kColumns, need, &Column::need) - kColumns.begin();
    std::size_t width = length_of(kColumns[index].title);
    for (const Row& row : rows) width = std::max(width, length_of(row.cells[index]));
    width = std::min(width, index + 1 == kColumns.size() ? kNarrowestHolder : kWidestCell);
    if (width + kGap > room) continue;
    widths[index] = width;
    room -= width + kGap;
  }
  if (widths.back() != 0) widths.back() += room;
  return widths;
}

void write_table(Page& page, const std::vector<Row>& rows, std::optional<Viewport> viewport) {
  const auto widths = widths_of(rows, page.columns() - (viewport ? 2 : 0));
  const auto write = [&](const Row& row, bool selected) {
    std::string line = !viewport ? "" : selected ? "> " : "  ";
    for (std::size_t i = 0; i < kColumns.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string text = shortened(row.cells[i], widths[i]);
      const std::string gap(widths[i] - length_of(text), ' ');
      line += (kColumns[i].is_figure ? gap + text : text + gap) + std::string(kGap, ' ');
    }
    page.line(line, selected && row.tone == Tone::kPlain ? Tone::kStrong : row.tone);
  };
  Row titles{.tone = Tone::kStrong};
  std::ranges::transform(kColumns, titles.cells.begin(), &Column::title);
  page.line("");
  write(titles, false);

  const bool all_fit = !viewport || rows.size() <= viewport->rows;
  const std::size_t shown = all_fit ? rows.size() : viewport->rows - 1;
  const std::size_t selected =
      viewport ? std::ranges::find(rows, viewport->selected, &Row::place) - rows.begin()
               : rows.size();
  const std::size_t first =
      all_fit ? 0 : std::min(saturating_sub(selected, shown / 2), rows.size() - shown);
  for (std::size_t i = first; i < first + shown; ++i) write(rows[i], i == selected);
  if (!all_fit) {
    page.line(
        fmt::format("  rows {} to {} of {}", first + 1, first + shown, number_text(rows.size())));
  }
}

void write_headline(Page& page, const Overview& overview) {
  const auto& processes = overview.processes;
  if (!overview.running) {
    return page.paragraph(fmt::format("Run {} has ended: {}.", overview.run, overview.ending),
                          std::ranges::any_of(processes, is_stuck) ? Tone::kBad : Tone::kStrong);
  }
  Time started = overview.time;
  for (const Vitals& it : processes)
    started = std::min(started, it.process.started.value_or(started));
  page.paragraph(fmt::format("Run {}: {} of {} running, for {}", overview.run,
                             number_text(std::ranges::count_if(processes, &Vitals::may_be_running)),
                             processes.size() == 1 ? "1 process"
                                                   : number_text(processes.size()) + " processes",
                             duration_text(overview.time - started)),
                 Tone::kStrong);
}

void write_warnings(Page& page, const Overview& overview) {
  std::vector<std::string> refusals;
  std::vector<std::string> rises;
  for (const std::size_t index : by_concern(overview.processes)) {
    const Vitals& vitals = overview.processes[index];
    if (const auto& refusal = vitals.refusal) {
      refusals.push_back(
          fmt::format("In {}, {} {} ago; {}.", process_text(vitals.process), refusal->text,
                      duration_text(overview.time - refusal->time.value_or(overview.time)),
                      !is_stuck(vitals)         ? "it survived"
                      : vitals.may_be_running() ? "it has made no progress since"
                                                : "that was fatal"));
    }
    if (vitals.growth) rises.push_back(vitals.growth->text);
  }
  page.section("Refusals", Tone::kBad);
  page.list(refusals, kWarnings, ", in --json");
  page.section("Growth", Tone::kWarning);
  page.list(rises, 1, ", in --json");
}

void write_details(Page& page, const Vitals& vitals) {
  if (!vitals.pools.empty() && !vitals.pools.front().holders.empty()) {
    const PoolVitals& pool = vitals.pools.front();
    page.section("Holders");
    page.row(fmt::format("of {} in {} on {}", pool.pool.name, process_text(vitals.process),
                         vitals.process.host));
    for (const Holder& holder : pool.holders) {
      page.row(fmt::format("{:>9} {:>4}  {}{}", size_text(holder.bytes),
                           percent_text(holder.bytes, pool.in_use), holder.name,
                           times_text(holder.count.value_or(1))));
    }
  }
  if (!vitals.host) return;
  page.section("Host");
  page.row(fmt::format("{} left of {}{}", size_text(vitals.host->left),
                       vitals.host->cgroup ? "the cgroup's " : "", size_text(vitals.host->limit)));
}

void write_notes(Page& page, const Overview& overview) {
  std::vector<std::string> notes = overview.notes;
  if (!overview.other_runs.empty()) {
    notes.push_back("Also running, for --run: " + joined(overview.other_runs, ", "));
  }
  std::set<std::string> losses;
  for (const Vitals& vitals : overview.processes) {
    const Process& process = vitals.process;
    if (!process.complete) losses.insert(process.notes.begin(), process.notes.end());
  }
  notes.insert(notes.end(), losses.begin(), losses.end());
  page.section("Notes");
  page.list(notes, kNotes, ", in --json");
}

}  // namespace

std::vector<std::size_t> table_order(const Overview& overview) {
  std::vector<std::size_t> order = by_concern(overview.processes);
  if (order.size() <= kMostByRank) std::ranges::sort(order);
  return order;
}

void write_text_overview(std::ostream& out, const Overview& overview,
                         std::optional<Viewport> viewport) {
  Page page(out);
  if (overview.processes.empty()) {
    page.paragraph("Waiting for a tape in " + overview.directory, Tone::kStrong);
    return write_notes(page, overview);
  }
  const std::vector<std::size_t> order = table_order(overview);
  if (viewport) viewport->selected = std::min(viewport->selected, order.size() - 1);

  // The table has the rows that the rest leaves.
  std::ostringstream above;
  std::ostringstream below;
  above.copyfmt(out);
  below.copyfmt(out);
  Page head(above);
  Page foot(below);
  write_headline(head, overview);
  write_warnings(foot, overview);
  write_details(foot, overview.processes[viewport ? order[viewport->selected]
                                                  : by_concern(overview.processes).front()]);
  write_notes(foot, overview);
  std::vector<Row> rows = rows_of(overview, order, order.size() <= kMostByRank);
  if (viewport) {
    const std::size_t taken = std::ranges::count(above.str() + below.str(), '\n') + 2;
    viewport->rows = std::max(saturating_sub(viewport->rows, taken), kFewestTableRows);
    if (rows.size() > viewport->rows) rows = rows_of(overview, order, /*all_pools=*/false);
  }
  out << above.str();
  write_table(page, rows, viewport);
  out << below.str();
}

}  // namespace oomtape
