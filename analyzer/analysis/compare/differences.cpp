#include "analyzer/analysis/compare/differences.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "analyzer/analysis/frames.h"

namespace oomtape {
namespace {

// A function with more lines than this is matched by their numbers alone.
constexpr std::size_t kMostLinesAligned = 2'000;

// What one line of a function holds in one run.
struct Line {
  int number = 0;
  const Holding* first = nullptr;
  Bytes bytes = 0;
  bool refused = false;
  std::set<std::string> tensors;
};

using Lines = std::vector<Line>;
using Pairs = std::vector<std::pair<const Line*, const Line*>>;

std::set<std::string> files_in(const Footprint& footprint) {
  std::set<std::string> files;
  for (const Holding& holding : footprint.holdings) {
    if (holding.frame != nullptr) files.emplace(file_name(holding.frame->file));
  }
  return files;
}

// By op, function and file. A file that only one run has may be the other's under a new name.
using Functions = std::map<std::array<std::string, 3>, std::array<std::map<int, Line>, 2>>;

void add_side(Functions& functions, std::size_t side, const Footprint& footprint,
              const std::set<std::string>& others_files) {
  for (const Holding& holding : footprint.holdings) {
    std::array<std::string, 3> key{holding.what};
    int number = 0;
    if (const Frame* frame = holding.frame) {
      key[1] = function_text(*frame);
      if (std::string file(file_name(frame->file)); others_files.contains(file)) key[2] = file;
      if (frame->python) number = frame->line.value_or(0);
    }
    Line& line = functions[key].at(side).try_emplace(number, Line{number, &holding}).first->second;
    line.bytes += holding.bytes;
    line.refused |= holding.refused != 0;
    if (!holding.tensor.empty() && holding.bytes != 0) line.tensors.insert(holding.tensor);
  }
}

// An edit moves lines, and leaves their order and most of their tensors as they were.
int likeness(const Line& a, const Line& b) {
  const bool same_tensors = a.bytes != 0 && a.bytes == b.bytes && a.tensors == b.tensors;
  return 1 + (a.number == b.number ? 4 : 0) + (same_tensors ? 6 : 0);
}

// The pairing, in order, whose lines are most alike. A line that is left over is paired with null.
Pairs align(const Lines& a, const Lines& b) {
  const bool moved = !std::ranges::equal(a, b, {}, &Line::number, &Line::number);
  const bool search = moved && std::max(a.size(), b.size()) <= kMostLinesAligned;
  // For the lines from i and from j on.
  std::vector<std::vector<int>> best(search ? a.size() + 1 : 0, std::vector<int>(b.size() + 1));
  for (std::size_t i = a.size(); search && i-- > 0;) {
    for (std::size_t j = b.size(); j-- > 0;) {
      best[i][j] =
          std::max({best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + likeness(a[i], b[j])});
    }
  }
  Pairs pairs;
  for (std::size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    bool only_a = j == b.size();
    bool only_b = i == a.size();
    if (!only_a && !only_b) {
      only_a = search ? best[i][j] == best[i + 1][j] : a[i].number < b[j].number;
      only_b = !only_a && (search ? best[i][j] == best[i][j + 1] : b[j].number < a[i].number);
    }
    pairs.emplace_back(only_b ? nullptr : &a[i], only_a ? nullptr : &b[j]);
    i += only_b ? 0 : 1;
    j += only_a ? 0 : 1;
  }
  return pairs;
}

Lines in_order(const std::map<int, Line>& by_number) {
  Lines lines;
  lines.reserve(by_number.size());
  for (const auto& [number, line] : by_number) lines.push_back(line);
  return lines;
}

std::string name_of(const Holding& holding) {
  if (holding.frame == nullptr) return holding.what;
  return (holding.what.empty() ? "" : holding.what + " from ") + frame_name(*holding.frame);
}

}  // namespace

std::vector<Difference> differences_of(const Footprint& a, const Footprint& b) {
  Functions functions;
  add_side(functions, 0, a, files_in(b));
  add_side(functions, 1, b, files_in(a));
  std::vector<Difference> differences;
  const Line none;
  for (const auto& [key, sides] : functions) {
    const Lines a_lines = in_order(sides[0]);
    const Lines b_lines = in_order(sides[1]);
    for (const auto& [in_a, in_b] : align(a_lines, b_lines)) {
      const Line& before = in_a != nullptr ? *in_a : none;
      const Line& after = in_b != nullptr ? *in_b : none;
      if (before.bytes == after.bytes) continue;
      differences.push_back({name_of(*(in_b != nullptr ? after : before).first), before.bytes,
                             after.bytes, before.refused, after.refused,
                             in_a != nullptr && in_b != nullptr});
    }
  }
  std::ranges::stable_sort(differences, std::ranges::greater{},
                           [](const Difference& it) { return distance(it.a, it.b); });
  return differences;
}

}  // namespace oomtape
