#include "analyzer/analysis/picture/bands.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "analyzer/analysis/facts.h"

namespace oomtape {
namespace {

using Kind = Event::Kind;

constexpr std::uint64_t kLevels = 4'000;
constexpr std::uint64_t kLastEvents = 1'500;

// What each holder has, as the events go by.
class Ledger {
 public:
  struct Account {
    std::string name;
    Bytes bytes = 0;
    Bytes most = 0;
    Bytes at_focus = 0;
    double byte_events = 0;  // its bytes, summed over all events
    std::uint64_t summed_to = 0;
    std::size_t band = kMostBands;
  };

  explicit Ledger(const Focus& focus) : focus_(focus) {}

  Account& account_of(const Chunk& chunk) {
    if (focus_.is_region(chunk)) return named(chunk);
    const auto [of_site, is_new] = by_site_.try_emplace(chunk.site.get());
    if (is_new && !Holder{focus_.holder_name(chunk)}.known_by_size())
      of_site->second = &named(chunk);
    if (of_site->second != nullptr) return *of_site->second;
    Account*& of_size = by_size_[chunk.size];
    if (of_size == nullptr) of_size = &named(chunk);
    return *of_size;
  }

  void apply(const Event& event, std::uint64_t number) {
    if (event.kind == Kind::kGap) return clear(number);
    const bool adds = event.kind == Kind::kAllocate || event.kind == Kind::kLive;
    if (!adds && event.kind != Kind::kFree) return;
    Account& account = account_of(*event.chunk);
    set(account,
        adds ? account.bytes + event.chunk->size : saturating_sub(account.bytes, event.chunk->size),
        number);
  }

  void clear(std::uint64_t number) {
    for (auto& [name, account] : accounts) set(account, 0, number);
  }

  std::map<std::string, Account> accounts;
  decltype(BandedLevel::bands) bands{};

 private:
  Account& named(const Chunk& chunk) {
    const auto [entry, is_new] = accounts.try_emplace(focus_.holder_name(chunk));
    if (is_new) entry->second.name = entry->first;
    return entry->second;
  }

  void set(Account& account, Bytes bytes, std::uint64_t number) {
    const std::uint64_t since = std::exchange(account.summed_to, number);
    account.byte_events +=
        static_cast<double>(account.bytes) * static_cast<double>(saturating_sub(number, since));
    bands[account.band] += bytes - account.bytes;
    account.bytes = bytes;
    account.most = std::max(account.most, bytes);
  }

  const Focus& focus_;
  std::unordered_map<const Site*, Account*> by_site_;  // null for a site that says nothing
  std::unordered_map<Bytes, Account*> by_size_;
};

// What is large at the focus's instant counts twice, since that is what the rest of the page shows.
std::vector<std::string> choose_bands(Ledger& ledger) {
  std::vector<Ledger::Account*> chosen;
  for (auto& [name, account] : ledger.accounts) {
    if (account.most + account.at_focus > 0) chosen.push_back(&account);
  }
  std::ranges::stable_sort(chosen, std::ranges::greater{}, [](const Ledger::Account* account) {
    return std::max(account->most, account->at_focus) + account->at_focus;
  });
  chosen.resize(std::min(chosen.size(), kMostBands));
  std::ranges::stable_sort(chosen, std::ranges::greater{}, [](const Ledger::Account* account) {
    return account->byte_events / static_cast<double>(account->most + 1);
  });
  std::vector<std::string> names;
  for (Ledger::Account* account : chosen) {
    account->band = names.size();
    names.push_back(account->name);
  }
  return names;
}

// Divides the levels that the first pass chose, and adds those just before the focus's instant.
class Divider {
 public:
  Divider(Ledger& ledger, const std::vector<Level>& chosen, std::uint64_t focus_event)
      : ledger_(ledger), next_(chosen.begin()), end_(chosen.end()), focus_event_(focus_event) {}

  void take(const Event& event) {
    if (!event.time) return;
    ++number_;
    // All of a listing is of one instant.
    const bool listed = listing_ && event.kind == Kind::kLive;
    listing_ = listed || event.kind == Kind::kGap;
    if (!listed) settle();
    ledger_.apply(event, number_);
    if (listed) add_to_gap(*event.chunk);

    for (; next_ != end_ && next_->event == 0; ++next_) {
      if (event.kind != Kind::kGap) break;
      levels_.push_back({*next_});
      gap_end_ = levels_.size();
    }
    const bool chosen = next_ != end_ && next_->event == number_;
    if (chosen) ++next_;
    if (chosen || (number_ <= focus_event_ && number_ + kLastEvents > focus_event_ && !listed)) {
      levels_.push_back({{*event.time, event.in_use, event.reserved, number_}});
    }
  }

  std::vector<BandedLevel> finish() {
    settle();
    return std::move(levels_);
  }

 private:
  void settle() {
    for (settled_ = std::max(settled_, gap_end_); settled_ < levels_.size(); ++settled_) {
      levels_[settled_].bands = ledger_.bands;
    }
  }

  void add_to_gap(const Chunk& chunk) {
    const std::size_t band = ledger_.account_of(chunk).band;
    for (std::size_t i = gap_end_; i > settled_ && levels_[i - 1].level.time >= chunk.born; --i) {
      levels_[i - 1].bands[band] += chunk.size;
    }
  }

  Ledger& ledger_;
  std::vector<Level>::const_iterator next_;
  std::vector<Level>::const_iterator end_;
  std::uint64_t focus_event_;
  std::uint64_t number_ = 0;
  bool listing_ = false;
  std::vector<BandedLevel> levels_;
  std::size_t settled_ = 0;  // of levels_; a gap's levels lie from here to gap_end_
  std::size_t gap_end_ = 0;
};

}  // namespace

Bands bands_of(const Focus& focus, const Pool& pool, const EventSource& events) {
  Ledger ledger(focus);
  const std::optional<Time> instant = focus.instant();
  std::uint64_t number = 0;
  std::uint64_t focus_event = 0;
  const EventSource accounted = [&](const Pool& /*pool*/, const EventSink& sink) {
    events(pool, [&](const Event& event) {
      if (event.time) ledger.apply(event, ++number);
      if (event.time <= instant) focus_event = number;
      sink(event);
    });
  };
  std::vector<Level> chosen;
  Bands bands;
  bands.gaps =
      play_levels(pool, accounted, kLevels, [&](const Level& it) { chosen.push_back(it); });
  ledger.clear(number);
  if (focus.state != nullptr) {
    for (const Chunk& chunk : focus.state->chunks) ledger.account_of(chunk).at_focus += chunk.size;
  }
  bands.names = choose_bands(ledger);

  Divider divider(ledger, chosen, focus_event);
  events(pool, [&](const Event& event) { divider.take(event); });
  bands.levels = divider.finish();
  return bands;
}

}  // namespace oomtape
