#include "analyzer/analysis/picture/flame.h"

#include <algorithm>
#include <map>
#include <queue>
#include <span>
#include <tuple>

#include "analyzer/analysis/facts.h"
#include "analyzer/analysis/frames.h"

namespace oomtape {
namespace {

constexpr std::size_t kDeepest = 48;

using Label = std::tuple<std::string, std::string, bool>;  // Flame's first three members

// What one site holds. Paths are spelt out only as far as the graph is opened.
struct Leaf {
  std::vector<const Frame*> frames;  // outermost first
  std::vector<std::string> scopes;
  Bytes bytes = 0;
  std::uint64_t count = 0;
};

std::vector<const Frame*> path_of(const Stack& stack) {
  std::vector<const Frame*> path;
  std::size_t in_library = 0;
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    const FrameRole role = role_of(*frame);
    if (role == FrameRole::kNoise) continue;
    in_library = role == FrameRole::kLibrary ? in_library + 1 : 0;
    if (in_library > 2) path.pop_back();
    path.push_back(&*frame);
  }
  return path;
}

std::vector<std::string> scopes_of(std::string_view op) {
  std::vector<std::string> scopes;
  while (!op.empty()) {
    const std::size_t end = std::min(op.find('/'), op.size() - 1) + 1;
    scopes.emplace_back(op.substr(0, end));
    op.remove_prefix(end);
  }
  return scopes;
}

std::vector<Leaf> leaves_of(const Focus& focus) {
  std::map<std::pair<const Site*, Bytes>, Leaf> by_site;
  for (const Chunk& chunk : focus.state->chunks) {
    const Site& site = site_of(chunk.site);
    const bool nameless = site.stack.empty() && site.op.empty();
    Leaf& leaf = by_site[{&site, nameless ? chunk.size : 0}];
    if (leaf.count++ == 0) {
      leaf.frames = path_of(site.stack);
      leaf.scopes = scopes_of(site.op);
      if (leaf.frames.empty() && leaf.scopes.empty()) leaf.scopes = {focus.holder_name(chunk)};
    }
    leaf.bytes += chunk.size;
  }
  std::vector<Leaf> leaves;
  leaves.reserve(by_site.size());
  for (auto& [key, leaf] : by_site) leaves.push_back(std::move(leaf));
  return leaves;
}

struct Branch {
  Flame* node = nullptr;
  std::size_t depth = 0;
  std::vector<const Leaf*> leaves;

  bool operator<(const Branch& other) const { return node->bytes < other.node->bytes; }
};

class Grower {
 public:
  // Gives the branch's node its `most` largest children, and returns their branches.
  std::vector<Branch> open(const Branch& branch, std::size_t most) {
    std::map<Label, std::vector<const Leaf*>> groups;
    for (const Leaf* leaf : branch.leaves) {
      const std::size_t frames = leaf->frames.size();
      if (branch.depth < frames) {
        groups[label_of(*leaf->frames[branch.depth])].push_back(leaf);
      } else if (branch.depth - frames < leaf->scopes.size()) {
        groups[{leaf->scopes[branch.depth - frames], "", false}].push_back(leaf);
      }
    }
    std::vector<std::pair<Flame, std::vector<const Leaf*>>> children;
    children.reserve(groups.size());
    for (auto& [label, leaves] : groups) {
      children.emplace_back(node_of(label, leaves), std::move(leaves));
    }
    std::ranges::stable_sort(children, std::ranges::greater{},
                             [](const auto& child) { return child.first.bytes; });
    children.resize(std::min(children.size(), most));
    std::vector<Branch> branches;
    branches.reserve(children.size());
    branch.node->children.reserve(children.size());
    for (auto& [node, leaves] : children) {
      branches.push_back({&branch.node->children.emplace_back(std::move(node)), branch.depth + 1,
                          std::move(leaves)});
    }
    return branches;
  }

  static Flame node_of(const Label& label, std::span<const Leaf* const> leaves) {
    Flame node{std::get<0>(label), std::get<1>(label), std::get<2>(label)};
    for (const Leaf* leaf : leaves) {
      node.bytes += leaf->bytes;
      node.count += leaf->count;
    }
    return node;
  }

 private:
  const Label& label_of(const Frame& frame) {
    const auto [entry, is_new] = labels_.try_emplace(&frame);
    if (is_new) {
      entry->second = {function_text(frame), place_text(frame), role_of(frame) == FrameRole::kUser};
    }
    return entry->second;
  }

  std::map<const Frame*, Label> labels_;
};

}  // namespace

Flame flame_of(const Focus& focus, std::size_t most) {
  const std::vector<Leaf> leaves = leaves_of(focus);
  std::vector<const Leaf*> all;
  all.reserve(leaves.size());
  for (const Leaf& leaf : leaves) all.push_back(&leaf);
  Flame root = Grower::node_of({focus.name, "", false}, all);
  Grower grower;
  std::priority_queue<Branch> largest;
  largest.push({&root, 0, all});
  for (std::size_t nodes = 1; !largest.empty() && nodes < most;) {
    const Branch branch = largest.top();
    largest.pop();
    if (branch.depth == kDeepest) continue;
    for (Branch& child : grower.open(branch, (most - nodes + 1) / 2)) {
      largest.push(std::move(child));
      ++nodes;
    }
  }
  return root;
}

}  // namespace oomtape
