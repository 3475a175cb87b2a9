#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <ostream>
#include <unordered_map>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/output/export/exporter.h"
#include "analyzer/output/terminal.h"

namespace oomtape {
namespace {

// Quoted, because DuckDB tells from the first rows whether a file has quotes.
constexpr std::string_view kHeader =
    R"("host","pid","rank","pool","device","time","event","id","address","bytes",)"
    R"("requested_bytes","in_use_bytes","reserved_bytes","step","op","shape","dtype","line")"
    "\n";

// By Event::Kind.
constexpr std::array<std::string_view, 7> kEvents{
    "allocate,", "free,", "live,", "add_region,", "remove_region,", "refuse,", "gap,"};

// A spreadsheet runs a cell that starts with one of these, quoted or not.
bool is_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first != text.npos && std::string_view("=+-@").find(text[first]) != text.npos;
}

std::string cell(std::string_view raw) {
  const std::string text = printable(raw);
  if (text.empty()) return "";
  std::string quoted = is_formula(text) ? "\"'" : "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string cell(std::optional<int> number) { return number ? std::to_string(*number) : ""; }

std::string last_cells(const Site& site) {
  const Frame* frame = first_meaningful_frame(site.stack);
  return fmt::format("{},{},{},{}\n", cell(site.op),
                     cell(site.shape ? fmt::format("[{}]", fmt::join(*site.shape, ",")) : ""),
                     cell(site.dtype), cell(frame != nullptr ? line_name(*frame) : ""));
}

// The cells that differ from row to row, each with its comma.
class Numbers {
 public:
  explicit Numbers(const Event& event) {
    using Kind = Event::Kind;
    const Chunk& chunk = *event.chunk;
    const bool has_place = event.kind != Kind::kRefuse && event.kind != Kind::kGap;
    add_time(event.time);
    end_ = std::ranges::copy(kEvents[static_cast<int>(event.kind)], end_).out;
    add(chunk.tick);
    add(has_place ? std::optional(chunk.address) : std::nullopt, "0x", 16);
    add(has_place ? std::optional(chunk.size) : std::nullopt);
    // DuckDB has taken the column for signed by the time that a job asks for -1 bytes.
    add(std::optional<std::int64_t>(chunk.requested));
    add(event.in_use);
    add(event.reserved);
    // Steps have random ids of 64 bits, which pandas would round in a column that has blanks.
    add(chunk.step, "id:");
  }

  [[nodiscard]] std::string_view text() const { return {bytes_.data(), end_}; }

 private:
  template <class Number>
  void add(std::optional<Number> number, std::string_view prefix = "", int base = 10) {
    if (number) {
      end_ = std::to_chars(std::ranges::copy(prefix, end_).out, bytes_.end(), *number, base).ptr;
    }
    *end_++ = ',';
  }

  void add_time(std::optional<Time> time) {
    if (time) {
      const auto count = static_cast<std::uint64_t>(time->time_since_epoch().count());
      end_ = fmt::format_to(end_, FMT_COMPILE("{}.{:06}"), count / 1'000'000, count % 1'000'000);
    }
    *end_++ = ',';
  }

  std::array<char, 256> bytes_;  // for nine cells of at most 24
  char* end_ = bytes_.data();
};

class CsvExporter : public Exporter {
 public:
  explicit CsvExporter(std::ostream& out) : out_(out) { out_ << kHeader; }

  void add(const PlayedProcess& played) override {
    played.await_turn();
    const Process& process = played.judged;
    std::unordered_map<const Site*, std::string> by_site;
    for (const Pool& pool : played.whole.pools) {
      const std::string first_cells =
          fmt::format("{},{},{},{},{},", cell(process.host), cell(process.pid), cell(process.rank),
                      cell(pool.identity.name), cell(pool.identity.device));
      played.events(pool, [&](const Event& event) {
        std::string& site = by_site[event.chunk->site.get()];
        if (site.empty()) site = last_cells(site_of(event.chunk->site));
        rows_.append(first_cells).append(Numbers(event).text()).append(site);
        if (rows_.size() > 64 * kKiB) flush();
      });
    }
  }

  void finish(std::span<const std::string> /*notes*/) override { flush(); }

 private:
  void flush() {
    out_ << rows_;
    rows_.clear();
  }

  std::ostream& out_;
  std::string rows_;
};

}  // namespace

std::unique_ptr<Exporter> csv_exporter(std::ostream& out, const Verdict& /*verdict*/) {
  return std::make_unique<CsvExporter>(out);
}

}  // namespace oomtape
