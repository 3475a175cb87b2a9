#include "analyzer/analysis/grouping.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"
#include "analyzer/analysis/wording.h"

namespace oomtape {
namespace {

constexpr std::size_t kRowsRead = 5;
constexpr std::size_t kDeepestScope = 5;
constexpr Bytes kCrumbsInScope = 16;
// How much more a coarser grouping must tell to be chosen.
constexpr double kClearlyMore = 0.1;
constexpr std::size_t kFewestCallersOfWrapper = 3;

// A frame and its names, for all the sites that have it.
struct Caller {
  bool python = false;
  std::string frame;
  std::string line;
  std::string function;
};

class Callers {
 public:
  const Caller* of(const Frame* frame) {
    const auto [entry, is_new] = known_.try_emplace(frame);
    if (is_new && frame != nullptr) {
      entry->second = {frame->python, frame_name(*frame), line_name(*frame), function_name(*frame)};
    }
    return &entry->second;
  }

 private:
  std::unordered_map<const Frame*, Caller> known_;
};

// What one site holds. Each is named once, however many chunks it has.
struct Share {
  const Site* site = nullptr;
  const Frame* frame = nullptr;
  const Caller* caller = nullptr;  // of that frame; blank without one
  std::string own_name;            // that goes before any grouping
  Holder holder;
};

using Shares = std::vector<Share>;
// Empty where it has nothing to go by.
using Namer = std::function<std::string(const Share&)>;

void add_chunk(Holder& holder, const Chunk& chunk, const HolderView& view) {
  Holder one{.bytes = chunk.size, .count = 1};
  if (view.standing && chunk.tick) {
    Ages& ages = one.ages.emplace();
    (*chunk.tick < view.standing->start_up_ends ? ages.start_up
     : *chunk.tick < view.standing->step_begins ? ages.earlier_steps
                                                : ages.this_step) = chunk.size;
  }
  holder.absorb(one);
}

// One line that makes every allocation, for several callers, is the job's wrapper.
bool look_past_wrapper(Shares& shares, Callers& named) {
  std::vector<const Frame*> outer;
  for (const Share& share : shares) {
    if (share.frame == nullptr || share.caller->line != shares.front().caller->line) return false;
    const Frame* caller = users_caller(share.site->stack);
    if (caller == nullptr) return false;
    outer.push_back(caller);
  }
  std::set<std::string> callers;
  for (const Frame* frame : std::set(outer.begin(), outer.end())) {
    callers.insert(function_text(*frame));
  }
  if (callers.size() < kFewestCallersOfWrapper) return false;
  for (std::size_t i = 0; i < shares.size(); ++i) shares[i].caller = named.of(outer[i]);
  return !shares.empty();
}

std::string by_op(const Share& share) { return share.site->op; }
std::string by_frame(const Share& share) { return share.caller->frame; }
std::string by_line(const Share& share) { return share.caller->line; }
std::string by_function(const Share& share) { return share.caller->function; }
std::string by_tensor(const Share& share) { return tensor_text(*share.site); }

using Scopes = std::set<std::string, std::less<>>;

// Those with a part that is more than a crumb. Opening any other would hide it from the first rows.
Scopes scopes_worth_opening(const Shares& shares) {
  std::unordered_map<std::string_view, Bytes> bytes;
  for (const Share& share : shares) {
    const std::string_view op = share.site->op;
    for (auto end = op.find('/'); end != op.npos; end = op.find('/', end + 1)) {
      bytes[op.substr(0, end + 1)] += share.holder.bytes;
    }
  }
  Scopes scopes{""};
  for (const auto& [scope, size] : bytes) {
    const std::string_view outer = scope.substr(0, scope.rfind('/', scope.size() - 2) + 1);
    if (!outer.empty() && size >= bytes.at(outer) / kCrumbsInScope) scopes.emplace(outer);
  }
  return scopes;
}

Namer by_scope(std::size_t depth, const Scopes& open) {
  return [depth, open](const Share& share) {
    const std::string_view op = share.site->op;
    std::size_t end = 0;
    for (std::size_t level = 0;
         level < depth && open.contains(op.substr(0, end)) && op.find('/', end) != op.npos;
         ++level) {
      end = op.find('/', end) + 1;
    }
    return std::string(end == 0 ? op : op.substr(0, end));
  };
}

std::string group_name(const Share& share, const Namer& namer) {
  std::string name = share.own_name.empty() ? namer(share) : share.own_name;
  return !name.empty() ? name : share.site->op.empty() ? by_frame(share) : share.site->op;
}

std::map<std::string, std::vector<const Share*>> sort_by(const Shares& shares, const Namer& namer) {
  std::map<std::string, std::vector<const Share*>> groups;
  for (const Share& share : shares) groups[group_name(share, namer)].push_back(&share);
  return groups;
}

double bytes_of(const std::vector<const Share*>& group) {
  double bytes = 0;
  for (const Share* share : group) bytes += static_cast<double>(share->holder.bytes);
  return bytes;
}

// The information in the rows that a reader sees: none if one row has all, and little if they have
// only crumbs.
double how_telling(const Shares& shares, const Namer& namer) {
  std::vector<double> sizes;
  double total = 0;
  for (const auto& [name, group] : sort_by(shares, namer)) {
    total += sizes.emplace_back(bytes_of(group));
  }
  std::ranges::sort(sizes, std::ranges::greater{});
  double information = 0;
  for (const double size : std::span(sizes).first(std::min(sizes.size(), kRowsRead))) {
    if (size > 0) information -= size / total * std::log(size / total);
  }
  return information;
}

// In the order of preference.
std::vector<Namer> namers_for(const Shares& shares, std::optional<Grouping> grouping) {
  if (grouping == Grouping::kOp) return {by_op};
  if (grouping == Grouping::kLine) return {by_line};
  if (grouping == Grouping::kFunction) return {by_function};
  std::vector<Namer> namers;
  const Scopes open = scopes_worth_opening(shares);
  for (auto depth = kDeepestScope; depth > 0; --depth) namers.push_back(by_scope(depth, open));
  if (grouping) return namers;
  const auto any = [&](auto holds) { return std::ranges::any_of(shares, holds); };
  const bool scoped =
      any([](const Share& it) { return it.site->op.find('/') != std::string::npos; });
  const bool python = any([](const Share& it) { return it.caller->python; });
  if (!scoped) return python ? std::vector<Namer>{by_frame, by_op} : std::vector<Namer>{by_op};
  namers.insert(namers.begin(), by_op);
  if (python) namers.insert(namers.begin() + 1, by_frame);
  return namers;
}

Namer most_telling(const Shares& shares, const std::vector<Namer>& namers) {
  const Namer* best = &namers.front();
  double most = -1;
  for (const Namer& namer : namers) {
    const double information = namers.size() > 1 ? how_telling(shares, namer) : 0;
    if (information > most + kClearlyMore) std::tie(best, most) = std::pair(&namer, information);
  }
  return *best;
}

// What nine tenths of a group's bytes agree on.
std::string common_to(const std::vector<const Share*>& group, const Namer& namer) {
  std::unordered_map<std::string, double> bytes;
  const double needed = 0.9 * bytes_of(group);
  for (const Share* share : group) {
    const auto entry = bytes.try_emplace(namer(*share)).first;
    entry->second += static_cast<double>(share->holder.bytes);
    if (entry->second >= needed) return entry->first;
  }
  return "";
}

Holder holder_of(const std::string& name, const std::vector<const Share*>& group, bool chosen) {
  Holder holder{.name = name,
                .op = common_to(group, by_op),
                .line = common_to(group, by_line),
                .tensor = common_to(group, by_tensor)};
  for (const Share* share : group) holder.absorb(share->holder);
  const bool in_python =
      std::ranges::all_of(group, [](const Share* share) { return share->caller->python; });
  // A graph's ops have scopes, and all share the line that runs the graph.
  const bool in_graph = name != holder.line && name.find('/') != std::string::npos;
  if (chosen || !in_python || in_graph || holder.line.empty()) return holder;
  const std::string& what = name == holder.line ? holder.op : name;
  if (!what.empty()) holder.name = what + " from " + holder.line;
  return holder;
}

std::string size_name(Bytes size) { return fmt::format("chunks of {} bytes", size); }

class Grouper {
 public:
  Grouper(std::span<const Chunk* const> chunks, const HolderView& view)
      : chosen_(view.by.has_value()) {
    std::unordered_map<const Site*, Share> by_site;
    std::map<Bytes, Holder> by_size;
    for (const Chunk* chunk : chunks) {
      const Site& site = site_of(chunk->site);
      const auto [entry, is_new] = by_site.try_emplace(&site);
      Share& share = entry->second;
      if (is_new) share = share_of(site);
      add_chunk(is_nameless(share) ? by_size[chunk->size] : share.holder, *chunk, view);
    }
    Shares shares;
    shares.reserve(by_site.size());
    for (auto& [site, share] : by_site) {
      if (share.holder.count) shares.push_back(std::move(share));
    }
    if (look_past_wrapper(shares, callers_)) wrapper_ = line_name(*shares.front().frame);
    namer_ = most_telling(shares, namers_for(shares, view.by));

    for (const auto& [name, group] : sort_by(shares, namer_)) {
      names_[name] = holders.emplace_back(holder_of(name, group, chosen_)).name;
    }
    for (auto& [size, holder] : by_size) {
      holder.name = size_name(size);
      holders.push_back(std::move(holder));
    }
  }

  // Its frames may be gone by the next call, so none is remembered.
  std::string name_of(const Chunk& chunk) {
    callers_ = {};
    Share share = share_of(site_of(chunk.site));
    if (is_nameless(share)) return size_name(chunk.size);
    const bool wrapped = share.caller->line == wrapper_;
    if (const Frame* caller = wrapped ? users_caller(share.site->stack) : nullptr) {
      share.caller = callers_.of(caller);
    }
    const auto [entry, is_new] = names_.try_emplace(group_name(share, namer_));
    if (is_new) entry->second = holder_of(entry->first, {&share}, chosen_).name;
    return entry->second;
  }

  Holders holders;

 private:
  static bool is_nameless(const Share& share) {
    return share.frame == nullptr && share.site->op.empty();
  }

  Share share_of(const Site& site) {
    const Frame* frame = first_meaningful_frame(site.stack);
    return {&site, frame, callers_.of(frame), well_known_name(site.stack)};
  }

  bool chosen_;
  Callers callers_;
  std::optional<std::string> wrapper_;  // its line
  Namer namer_;
  std::map<std::string, std::string> names_;  // of the holders, by group
};

}  // namespace

Holders group_chunks(std::span<const Chunk* const> chunks, const HolderView& view) {
  return merged(std::move(Grouper(chunks, view).holders));
}

HolderNamer holder_namer(std::span<const Chunk* const> chunks, const HolderView& view) {
  return [grouper = std::make_shared<Grouper>(chunks, view)](const Chunk& chunk) {
    return grouper->name_of(chunk);
  };
}

}  // namespace oomtape
