#include "analyzer/cli/top_command.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <iostream>
#include <sstream>
#include <thread>

#include "analyzer/analysis/wording.h"
#include "analyzer/cli/log.h"
#include "analyzer/cli/run/launch.h"
#include "analyzer/cli/screens.h"
#include "analyzer/cli/status_line.h"
#include "analyzer/cli/top/full_screen.h"
#include "analyzer/cli/top/job_watch.h"
#include "analyzer/input/input_error.h"
#include "analyzer/output/overview_output.h"

namespace oomtape {
namespace {

using namespace std::chrono_literals;

constexpr int kNiceness = 10;
constexpr Duration kWhileReading = 50ms;

Duration pause_after(const JobWatch& watch, const TopOptions& options) {
  return std::max(watch.rest(),
                  std::chrono::round<Duration>(std::chrono::duration<double>(options.interval)));
}

void print_once(JobWatch& watch, const TopOptions& options) {
  StatusLine status("reading");
  const Overview overview = watch.look();
  status.end();
  if (overview.processes.empty()) {
    for (const std::string& note : overview.notes) log_warning(note);
    throw InputError(overview.directory,
                     (options.run ? "run " + *options.run : "the job") +
                         " has no tape here yet. It makes one when it first uses a GPU");
  }
  if (options.json) return write_json_overview(std::cout, overview, /*one_line=*/false);
  write_text_overview(std::cout, overview);
}

void print_until_over(JobWatch& watch, const TopOptions& options) {
  for (bool first = true;; first = false) {
    const Overview overview = watch.look();
    if (overview.processes.empty()) {
      if (first) log_info("waiting for a tape in " + overview.directory);
    } else if (options.json) {
      write_json_overview(std::cout, overview, /*one_line=*/true);
    } else {
      write_text_overview(std::cout, overview);
      if (overview.running) std::cout << '\n';
    }
    if (!std::cout.flush() || !overview.ending.empty()) return;
    std::this_thread::sleep_for(pause_after(watch, options));
  }
}

class LiveView {
 public:
  LiveView(JobWatch& watch, const TopOptions& options) : watch_(watch), options_(options) {}

  // Reading is left to another thread, so that keys and signals are answered at once.
  [[noreturn]] void show() {
    for (;;) {
      std::future<Overview> next = std::async(std::launch::async, [&] { return watch_.look(); });
      draw();
      while (next.wait_for(0s) != std::future_status::ready) answer(kWhileReading);
      overview_ = next.get();
      pause_ = pause_after(watch_, options_);
      draw();
      const auto until = std::chrono::steady_clock::now() + pause_;
      for (auto left = pause_; left > 0s;
           left = std::chrono::floor<Duration>(until - std::chrono::steady_clock::now())) {
        answer(left);
      }
    }
  }

 private:
  void answer(Duration most) {
    static const RE2 one_key(R"((\x1b[\[O][0-9;]*[@-~]|\C))", RE2::Latin1);
    const std::optional<std::string> typed = screen_.wait(most);
    if (!typed) return;
    re2::StringPiece rest(*typed);
    for (std::string key; RE2::Consume(&rest, one_key, &key);) press(key);
    draw();
  }

  void press(const std::string& key) {
    if (key == "q" || key == "Q") screen_.quit();
    if (!overview_ || overview_->processes.empty()) return;
    const bool is_sequence = key.size() > 2;
    const std::size_t page = screen_at(STDOUT_FILENO).rows / 2;
    std::size_t place = selected();
    if (key == "k" || (is_sequence && key.ends_with('A'))) place = saturating_sub(place, 1);
    if (key == "j" || (is_sequence && key.ends_with('B'))) ++place;
    if (key == "\x1b[5~") place = saturating_sub(place, page);
    if (key == "\x1b[6~") place += page;
    if (place != selected()) chosen_ = std::min(place, overview_->processes.size() - 1);
  }

  // Until a key has moved it, the cursor follows the most worrying process.
  [[nodiscard]] std::size_t selected() const {
    if (chosen_ || overview_->processes.empty()) return chosen_.value_or(0);
    const std::vector<std::size_t> order = table_order(*overview_);
    return std::ranges::find(order, by_concern(overview_->processes).front()) - order.begin();
  }

  void draw() const {
    const Screen screen = screen_at(STDOUT_FILENO);
    std::ostringstream text;
    set_screen(text, screen);
    std::string hint = "reading";
    if (overview_) {
      write_text_overview(text, *overview_, Viewport{screen.rows - 1, selected()});
      hint = overview_->ending.empty()
                 ? fmt::format("up, down: choose a process   every {}", duration_text(pause_))
                 : "for the verdict: oomtape report " + shell_word(overview_->directory);
    }
    FullScreen::draw(text.str(), screen.rows - 1, printable("q: quit   " + hint));
  }

  JobWatch& watch_;
  const TopOptions& options_;
  FullScreen screen_;
  std::optional<Overview> overview_;
  std::optional<std::size_t> chosen_;
  Duration pause_{};
};

}  // namespace

void top_command(const TopOptions& options) {
  setpriority(PRIO_PROCESS, 0, std::max(kNiceness, getpriority(PRIO_PROCESS, 0)));
  JobWatch watch(tape_directory(options.directory), options.run);
  if (options.once) return print_once(watch, options);
  if (options.json || !can_redraw(STDOUT_FILENO)) return print_until_over(watch, options);
  LiveView(watch, options).show();
}

}  // namespace oomtape
