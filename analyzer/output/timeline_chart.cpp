#include "analyzer/output/timeline_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

constexpr std::size_t kMostColumns = 68;
constexpr std::size_t kAxisWidth = 11;
constexpr std::string_view kLegend = "a: only A   b: only B   #: both";
constexpr std::size_t kAfterColumns = 6;
constexpr int kRows = 8;

// Each has the most of the positions that it covers, so that no peak is lost.
std::vector<Bytes> columns_of(const Curve& curve, std::uint64_t positions, std::size_t count,
                              bool with_after) {
  std::vector<Bytes> columns(count);
  const double scale = static_cast<double>(count) / static_cast<double>(positions);
  for (const Stretch& stretch : curve.stretches) {
    const auto from = static_cast<std::size_t>(static_cast<double>(stretch.from) * scale);
    const auto to = static_cast<std::size_t>((static_cast<double>(stretch.to) + 1) * scale);
    for (std::size_t i = from; i < std::min(std::max(to, from + 1), count); ++i) {
      columns[i] = std::max(columns[i], stretch.peak);
    }
  }
  if (with_after) {
    columns.push_back(0);
    columns.insert(columns.end(), kAfterColumns, curve.after.value_or(0));
  }
  return columns;
}

}  // namespace

std::vector<std::string> timeline_chart(const Timelines& timelines, std::size_t room) {
  std::uint64_t last = 0;
  bool with_after = false;
  for (const Curve& curve : timelines.curves) {
    if (!curve.stretches.empty()) last = std::max(last, curve.stretches.back().to);
    with_after |= curve.after.has_value();
  }
  const std::size_t count =
      std::min(kMostColumns, room - kAxisWidth - (with_after ? kAfterColumns + 1 : 0));
  const std::array columns{columns_of(timelines.curves[0], last + 1, count, with_after),
                           columns_of(timelines.curves[1], last + 1, count, with_after)};
  const Bytes top =
      std::max({std::ranges::max(columns[0]), std::ranges::max(columns[1]), Bytes{1}});
  const auto height = [&](Bytes bytes) {
    const double share = static_cast<double>(bytes) / static_cast<double>(top);
    return bytes == 0 ? 0 : std::max(1L, std::lround(share * kRows));
  };

  std::vector<std::string> lines;
  for (int row = kRows; row > 0; --row) {
    std::string line =
        fmt::format("{:>9} |", row % (kRows / 2) == 0 ? size_text(top / (kRows / row)) : "");
    for (std::size_t i = 0; i < columns[0].size(); ++i) {
      line +=
          " ab#"[(height(columns[0][i]) >= row ? 1 : 0) + (height(columns[1][i]) >= row ? 2 : 0)];
    }
    lines.push_back(std::move(line));
  }
  const auto width = timelines.requests_per_position;
  const std::string end =
      width ? "request " + number_text((last + 1) * *width) : "step " + number_text(last);
  const bool roomy = count == kMostColumns;
  const std::string start = fmt::format("{:<12}{:^{}}", width ? "start" : "start-up",
                                        roomy ? kLegend : "", roomy ? 36 : 0);
  lines.push_back(fmt::format("{:{}}{}{:>{}}{}", "", kAxisWidth, start, end,
                              saturating_sub(count, start.size()), with_after ? "  after" : ""));
  if (!roomy) lines.emplace_back(kLegend);
  return lines;
}

}  // namespace oomtape
