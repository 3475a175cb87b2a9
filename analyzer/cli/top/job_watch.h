// Looks at a directory's tapes again and again. It only reads, and a process that has ended is read
// once.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "analyzer/analysis/vitals.h"
#include "analyzer/input/evidence.h"

namespace oomtape {

class JobWatch {
 public:
  // `input` is a directory, which need not exist yet, or a tape. Without `run`, each look is at the
  // newest that is running, else the newest.
  JobWatch(std::string input, std::optional<std::string> run)
      : input_(std::move(input)), wanted_run_(std::move(run)) {}

  // It has no processes while there is no tape. Throws InputError for what has no tapes at all.
  Overview look();
  // How long to wait after the last look for its work to be a small share of one core.
  [[nodiscard]] Duration rest() const { return rest_; }

 private:
  using Tapes = std::vector<const TapeSource*>;

  [[nodiscard]] bool has_tapes() const;
  Tapes choose_run(const Evidence& evidence, Overview& overview) const;
  void read(const Tapes& tapes, Overview& overview);
  void check_growth(Tapes tapes);
  // Of the runs whose records start so.
  [[nodiscard]] bool is_supervised(const std::string& prefix) const;

  std::string input_;
  std::optional<std::string> wanted_run_;
  Symbolizer symbolizer_;
  std::map<std::string, Vitals> vitals_;  // of the last look's run, by tape
  std::pair<std::string, std::size_t>
      ended_;  // the run and its count of tapes that `ending_` is of
  std::string ending_;
  Time next_growth_check_;
  Duration rest_{};
};

}  // namespace oomtape
