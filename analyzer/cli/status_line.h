// Progress on long work: one line on the terminal, which is gone afterwards.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace oomtape {

// Quick work shows nothing. Nor does a command in a pipeline or in the background, whose terminal
// is another program's. End it before anything else is printed.
class StatusLine {
 public:
  explicit StatusLine(std::string_view text);
  // Starts with "reading", for a command that reads these inputs.
  explicit StatusLine(const std::vector<std::string>& inputs);
  ~StatusLine() { end(); }
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;

  void show(std::string_view text);
  void end();

 private:
  void start();
  void keep_drawing();

  std::mutex mutex_;
  std::condition_variable woken_;
  std::string text_;
  bool ended_ = false;
  std::thread drawer_;
};

}  // namespace oomtape
