#include "analyzer/analysis/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <csignal>
#include <ctime>
#include <utility>

#include "analyzer/model/log_line.h"

namespace oomtape {

std::string size_text(Bytes bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  static constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return value >= 100 ? fmt::format("{:.0f} {}", value, kUnits.at(unit))
                      : fmt::format("{:.3g} {}", value, kUnits.at(unit));
}

std::string size_text(const Range& range) {
  if (range.stated) return size_text(*range.stated);
  if (range.unknown()) return "an unknown amount";
  if (range.most == kUnbounded) return "at least " + size_text(range.least);
  if (range.least == 0) return "at most " + size_text(range.most);
  const std::string least = size_text(range.least);
  const std::string most = size_text(range.most);
  return least == most ? least : least + " to " + most;
}

std::string number_text(std::uint64_t number) {
  return fmt::format("{}", fmt::group_digits(number));
}

std::string count_text(std::uint64_t count, std::string_view noun) {
  const char* plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", number_text(count), noun, count == 1 ? "" : plural);
}

std::string times_text(std::uint64_t count) {
  return count > 1 ? " (x" + number_text(count) + ")" : "";
}

std::string percent_text(Bytes part, Bytes whole) {
  const double share = whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  return fmt::format("{:.0f}%", 100 * share);
}

std::string duration_text(Duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  if (seconds < 0.001) return "under 1 ms";
  if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 120) return fmt::format("{:.3g} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  if (seconds < 72 * 3600) return fmt::format("{:.1f} h", seconds / 3600);
  return fmt::format("{:.0f} days", seconds / 86400);
}

std::string time_text(Time time) {
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &fields)};
}

std::string line_text(std::optional<LineNumber> line) {
  return line ? " (" + cite(*line) + ")" : "";
}

std::string signal_text(int signal) {
  static constexpr std::pair<int, const char*> kNames[] = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"}, {SIGPIPE, "SIGPIPE"}, {SIGTERM, "SIGTERM"},
      {SIGXCPU, "SIGXCPU"}};
  for (const auto& [number, name] : kNames) {
    if (number == signal) return name;
  }
  return fmt::format("signal {}", signal);
}

std::string tensor_text(const Site& site) {
  if (!site.shape) return "";
  return fmt::format("[{}]{}{}", fmt::join(*site.shape, ","), site.dtype.empty() ? "" : " ",
                     site.dtype);
}

std::string capitalized(std::string text) {
  if (!text.empty() && text[0] >= 'a' && text[0] <= 'z') text[0] += 'A' - 'a';
  return text;
}

std::string sentence(const std::string& clause) {
  return capitalized(clause) + (clause.ends_with('.') ? "" : ".");
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string pool_text(const PoolIdentity& pool) {
  if (!pool.name.empty()) return pool.name;
  switch (pool.allocator) {
    case Allocator::kBfc:
      return "the BFC pool";
    case Allocator::kTorch:
      return "PyTorch's pool";
    case Allocator::kCupy:
      return "CuPy's pool";
    default:
      return "the driver";
  }
}

std::string device_text(std::optional<int> ordinal) {
  return ordinal ? fmt::format("GPU {}", *ordinal) : "the GPU";
}

std::string process_text(const Process& process) {
  if (process.rank) return fmt::format("rank {}", *process.rank);
  return process.pid ? fmt::format("pid {}", *process.pid) : "the process";
}

}  // namespace oomtape
