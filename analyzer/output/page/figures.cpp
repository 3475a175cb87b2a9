#include "analyzer/output/page/figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "analyzer/analysis/bins.h"
#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/picture/address_map.h"
#include "analyzer/analysis/picture/flame.h"
#include "analyzer/analysis/wording.h"
#include "analyzer/output/page/document.h"

namespace oomtape {
namespace {

constexpr std::size_t kMostFrames = 64;
constexpr std::size_t kMostRanks = 64;

Json points_json(const Line& line, Time start) {
  return array_of(line.points, [&](const auto& point) {
    return Json::array({seconds(point.first - start), point.second});
  });
}

Json limit_json(const Limit& limit) {
  return Object().set("name", page_name(limit.name)).set("bytes", limit.bytes).done();
}

Json strip_json(const Strip& strip, Time start) {
  const auto line_json = [&](const Line& line) {
    return Object()
        .set("name", page_name(line.name))
        .put("points", points_json(line, start))
        .done();
  };
  return Object()
      .set("name", strip.name)
      .put("lines", array_of(strip.lines, line_json))
      .put("limit", strip.limit ? limit_json(*strip.limit) : Json())
      .done();
}

std::vector<const Frame*> shown_frames(const Stack& stack) {
  std::vector<const Frame*> frames;
  for (const Frame& frame : stack) {
    if (role_of(frame) != FrameRole::kNoise) frames.push_back(&frame);
  }
  if (frames.empty()) frames.assign(stack.pointers().begin(), stack.pointers().end());
  if (frames.size() > kMostFrames) frames = telling_frames(stack, kMostFrames);
  return frames;
}

Json frame_json(const Frame* frame) {
  return Json::array({page_name(function_text(*frame)), page_name(place_text(*frame)),
                      role_of(*frame) == FrameRole::kUser});
}

// Gives each thing a number, and converts it once.
template <class Key>
struct Table {
  template <class Convert>
  std::size_t number_of(const Key& key, const Convert& convert) {
    const auto [entry, is_new] = numbers.try_emplace(key, rows.size());
    if (is_new) rows.push_back(convert(key));
    return entry->second;
  }

  std::map<Key, std::size_t> numbers;
  Json rows = Json::array();
};

class MapWriter {
 public:
  explicit MapWriter(const Focus& focus) : focus_(focus) {}

  Json write(std::size_t most) {
    Json cells = array_of(cells_of(*focus_.state, most), [&](const Cell& it) { return cell(it); });
    return Object()
        .set("regions", focus_.state->regions.size())
        .put("cells", std::move(cells))
        .put("holders", std::move(holders_.rows))
        .put("sites", std::move(sites_.rows))
        .put("frames", std::move(frames_.rows))
        .done();
  }

 private:
  Json cell(const Cell& cell) {
    static constexpr std::array kKinds{"live", "free", "crumbs", "unlisted"};
    Object object;
    object.set("kind", kKinds[static_cast<std::size_t>(cell.kind)])
        .set("address", fmt::format("{:#x}", cell.address))
        .set("size", cell.size);
    if (cell.starts_region) object.set("region", true);
    if (cell.kind == Cell::Kind::kCrumbs)
      object.set("chunks", cell.chunks).set("in_use", cell.in_use);
    const Chunk* chunk = cell.chunk;
    if (chunk != nullptr)
      object.set("holder", holders_.number_of(focus_.holder_name(*chunk), page_name));
    if (cell.kind == Cell::Kind::kLive) {
      const auto site_json = [&](const Site* it) { return site(*it); };
      object.set("site", sites_.number_of(&site_of(chunk->site), site_json));
      if (chunk->requested) object.set("requested", chunk->requested);
      if (const auto now = focus_.state->time; now && chunk->born) {
        object.set("age", duration_text(*now - *chunk->born));
      }
    }
    return object.done();
  }

  Json site(const Site& site) {
    const auto number = [&](const Frame* frame) { return frames_.number_of(frame, frame_json); };
    return Object()
        .set("op", page_name(site.op))
        .set("tensor", page_name(tensor_text(site)))
        .put("stack", array_of(shown_frames(site.stack), number))
        .done();
  }

  const Focus& focus_;
  Table<std::string> holders_;
  Table<const Site*> sites_;
  Table<const Frame*> frames_;
};

Json node_json(const Flame& node) {
  return Object()
      .set("name", page_name(node.name))
      .set("place", page_name(node.place))
      .set("users", node.users)
      .set("bytes", node.bytes)
      .set("count", node.count)
      .put("children", array_of(node.children, node_json))
      .done();
}

}  // namespace

Json stack_json(const Stack& stack) { return array_of(shown_frames(stack), frame_json); }

Json timeline_json(const Timeline& timeline, const Focus& focus) {
  static constexpr std::array kKinds{"step", "tolerated", "failure", "peak", "crash"};
  const Time start = timeline.start;
  const Bands& bands = timeline.bands;
  const std::optional<Time> instant = focus.instant();
  const auto level_json = [&](const BandedLevel& it) {
    Json row = Json::array({seconds(it.level.time - start), it.level.in_use.value_or(0),
                            it.level.reserved.value_or(0)});
    for (std::size_t i = 0; i < bands.names.size(); ++i) row.push_back(it.bands[i]);
    row.push_back(it.bands.back());
    return row;
  };
  const auto gap_json = [&](const Gap& gap) {
    return Json::array({seconds(gap.from - start), seconds(gap.to - start)});
  };
  const auto mark_json = [&](const Mark& mark) {
    return Object()
        .set("kind", kKinds[static_cast<std::size_t>(mark.kind)])
        .set("time", seconds(mark.time - start))
        .set("text", page_name(mark.text))
        .done();
  };
  return Object()
      .set("end", seconds(timeline.end - start))
      .set("instant", instant ? std::optional(seconds(*instant - start)) : std::nullopt)
      .set("reserves", is_framework(focus.pool))
      .put("bands", array_of(bands.names, page_name))
      .put("levels", array_of(bands.levels, level_json))
      .put("gaps", array_of(bands.gaps, gap_json))
      .put("limits", array_of(timeline.limits, limit_json))
      .put("marks", array_of(timeline.marks, mark_json))
      .put("strips",
           array_of(timeline.strips, [&](const Strip& it) { return strip_json(it, start); }))
      .done();
}

Json map_json(const Focus& focus, std::size_t most) { return MapWriter(focus).write(most); }

Json flame_json(const Focus& focus, std::size_t most) { return node_json(flame_of(focus, most)); }

Json bins_json(const PoolState& state) {
  return array_of(bins_of(state), [](const Bin& bin) {
    return Object()
        .set("size", bin.size)
        .set("chunks", bin.chunks)
        .set("chunks_in_use", bin.chunks_in_use)
        .set("bytes", bin.bytes)
        .set("bytes_in_use", bin.bytes_in_use)
        .set("bytes_requested", bin.bytes_requested)
        .done();
  });
}

Json ranks_json(const Report& report, std::size_t most) {
  if (report.ranks.empty()) return {};
  std::vector<Rank> ranks = report.ranks;
  std::ranges::stable_sort(ranks, std::ranges::greater{}, [](const Rank& rank) {
    return std::tuple(rank.role == Role::kFirstToFail, rank.role == Role::kFailed, rank.peak);
  });
  ranks.resize(std::min({ranks.size(), most, kMostRanks}));
  std::ranges::sort(ranks, {}, &Rank::number);
  const Time start = report.verdict.run->started.value_or(Time());
  const auto since_start = [&](std::optional<Time> time) {
    return time ? std::optional(seconds(*time - start)) : std::nullopt;
  };
  const auto rank_json = [&](const Rank& rank) {
    return Object()
        .set("number", rank.number)
        .set("role", name_of(rank.role))
        .set("story", page_name(rank.story))
        .set("host", page_name(report.hosts.size() > 1 ? rank.process->host : ""))
        .set("peak", rank.peak)
        .set("limit", rank.pool != nullptr ? rank.pool->limit : std::nullopt)
        .set("failed_at", since_start(rank.failed_at))
        .set("end", since_start(end_of(*rank.process)))
        .put("points", points_json(rank.pool != nullptr ? coarse_line(*rank.pool) : Line(), start))
        .done();
  };
  return Object().set("count", report.ranks.size()).put("shown", array_of(ranks, rank_json)).done();
}

}  // namespace oomtape
