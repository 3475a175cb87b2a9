// What a dying process prints: the handlers of Open MPI, UCX, Abseil and Python's faulthandler.
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "analyzer/input/log/rule.h"

namespace oomtape::logs {
namespace {

constexpr std::size_t kMostFrames = 256;

std::string demangled(const std::string& symbol) {
  // Each back-reference ends in an underscore and can double the length of the result.
  constexpr int kMostReferences = 18;
  if (!symbol.starts_with("_Z") ||
      std::count(symbol.begin(), symbol.end(), '_') > kMostReferences) {
    return symbol;
  }
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? shortened(name.get()) : symbol;
}

std::optional<int> pid_in(const Match& match, int group) {
  return match.has(group) ? std::optional(match.integer(group)) : std::nullopt;
}

// Only the first handler's stack is kept: a later one's has the same frames.
void report(Transcript& log, Crash crash, std::optional<int> pid, const std::string& host,
            Block stack) {
  ProcessLog& victim = log.crashed(std::move(crash), pid, host);
  ProcessLog& writer = log.writer();
  writer.crashing = &victim;
  victim.stack_wanted = victim.crash_stack.empty();
  writer.close(Block::kThreads);
  writer.open(stack);
}

// Untagged processes crash at once, and only Open MPI's "[host:pid]" says whose a line is.
ProcessLog* victim_of(Transcript& log) {
  static const Pattern owner(R"(^\[([\w.-]+):(\d+)\] )");
  if (const std::optional<Match> match = owner.find(log.line().text)) {
    return log.with_pid(match->integer(2), match->text(1));
  }
  return log.writer().crashing;
}

void add_frame(Transcript& log, Block block, Frame frame, std::optional<std::uint64_t> index) {
  log.writer().open(block);
  ProcessLog* victim = victim_of(log);
  if (victim == nullptr || !victim->process.crash || !victim->stack_wanted) return;
  Frames& stack = victim->crash_stack;
  // A frame that is numbered too low is from another process's stack.
  if (stack.size() < kMostFrames && index.value_or(kMostFrames) >= stack.size()) {
    stack.push_back(std::move(frame));
  }
}

void ucx_signal(Transcript& log, const Match& match) {
  Crash crash{.signal = match.integer(4), .thread = match.integer(3)};
  if (match.has(5)) crash.fault_address = match.address(5);
  report(log, std::move(crash), match.integer(2), match.text(1), Block::kNativeStack);
}

void ucx_frame(Transcript& log, const Match& match) {
  Frame frame{.function = match.text(3), .offset = match.address(2)};
  if (match.integer(5) > 0) {
    frame.file = match.text(4);
    frame.line = match.integer(5);
  }
  add_frame(log, Block::kNativeStack, std::move(frame), match.number(1));
}

void mpi_signal(Transcript& log, const Match& match) {
  report(log, {.signal = match.integer(3)}, pid_in(match, 2), match.text(1), Block::kNativeStack);
}

// A signal that was sent has a code below 1, and the sender's pid where a fault has its address.
void mpi_code(Transcript& log, const Match& match) {
  if (ProcessLog* victim = victim_of(log)) victim->signal_was_sent = match.integer(1) <= 0;
}

void mpi_address(Transcript& log, const Match& match) {
  ProcessLog* victim = victim_of(log);
  if (victim == nullptr || !victim->process.crash || victim->signal_was_sent) return;
  std::optional<Address>& address = victim->process.crash->fault_address;
  if (!address) address = match.address(1);
}

void glibc_frame(Transcript& log, const Match& match) {
  Frame frame{.function = demangled(match.text(3)), .module = match.text(2)};
  if (!match.has(3) && match.has(4)) frame.offset = match.address(4);
  add_frame(log, Block::kNativeStack, std::move(frame), match.number(1));
}

void abseil_signal(Transcript& log, const Match& match) {
  Crash crash{.signal = signal_named(match.view(1))};
  // It prints the field whether or not the signal was a fault.
  const bool fault = match.view(1) == "SIGSEGV" || match.view(1) == "SIGBUS";
  if (fault && match.has(2)) crash.fault_address = match.address(2);
  report(log, std::move(crash), pid_in(match, 3), "", Block::kNativeStack);
}

void abseil_frame(Transcript& log, const Match& match) {
  add_frame(log, Block::kNativeStack, {.function = match.text(1)}, std::nullopt);
}

void python_fatal(Transcript& log, const Match& match) {
  report(log, {.signal = signal_named(match.view(1))}, std::nullopt, "", Block::kThreads);
}

void debugger_signal(Transcript& log, const Match& match) {
  log.saw_crash(signal_named(match.view(1)), {});
}

// Of all the threads that faulthandler lists, the current one took the signal.
void python_thread(Transcript& log, const Match& match) {
  log.writer().open(Block::kThreads);
  ProcessLog* victim = victim_of(log);
  if (victim != nullptr && victim->process.crash) {
    victim->stack_wanted = match.has(1) && victim->crash_stack.empty();
  }
}

void python_frame(Transcript& log, const Match& match) {
  add_frame(
      log, Block::kThreads,
      {.function = match.text(3), .file = match.text(1), .line = match.integer(2), .python = true},
      std::nullopt);
}

void kernel_fault(Transcript& log, const Match& match) {
  const Crash crash{.signal = signal_named("SIGSEGV"), .fault_address = match.address(3)};
  log.crashed(crash, match.integer(2), "").process.command = {match.text(1)};
}

}  // namespace

Dialect crash_rules() {
  return {
      {"Caught signal",
       R"(\[([\w.-]+):(\d+) ?:\d+:(\d+)\] Caught signal (\d+) )"
       R"((?:\(.* at address (0x[[:xdigit:]]+|\(nil\)))?)",
       ucx_signal},
      {Block::kNativeStack, R"(^(\d+) (0x[[:xdigit:]]+) (.*?)(?:\(\))? (\S*):(\d+)$)", ucx_frame},
      {"Signal: ", R"(^(?:\[([\w.-]+):(\d+)\] )?Signal: [A-Z][a-z ]+ \((\d+)\)$)", mpi_signal},
      {"Signal code:", R"(Signal code: [A-Za-z ]*\((-?\d+)\))", mpi_code},
      {"Failing at address", R"(Failing at address: (0x[[:xdigit:]]+|\(nil\)))", mpi_address},
      {Block::kNativeStack,
       R"((?:^|\[ ?)(\d+)\]? ([^\s(]+)\(([\w.]*)(?:\+(0x[[:xdigit:]]+))?\) ?\[0x[[:xdigit:]]+\])",
       glibc_frame},
      {"*** SIG",
       R"(\*\*\* (SIG(?:SEGV|BUS|ABRT|FPE|ILL)) (?:\(@(0x[[:xdigit:]]+)\))?.*?received)"
       R"((?: by PID (\d+))?)",
       abseil_signal},
      {Block::kNativeStack, R"(^@ 0x[[:xdigit:]]+ (?:(?:\d+|\(unknown\)) )?(.+)$)", abseil_frame},
      {"Fatal Python error",
       "Fatal Python error: (Segmentation fault|Aborted|Bus error|Illegal instruction|"
       "Floating point exception)",
       python_fatal},
      {Block::kThreads, R"(^(?:(Current t)|T)hread 0x)", python_thread},
      {Block::kThreads, R"re(^File "(.*?)", line (\d+) in (\S+))re", python_frame},
      {"received signal SIG",
       R"re(^(?:Program|Thread \d+ ".*") received signal (SIG(?:SEGV|BUS|ABRT)),)re",
       debugger_signal},
      {"segfault at", R"((\S+)\[(\d+)\]: segfault at ([[:xdigit:]]+) ip )", kernel_fault},
  };
}

}  // namespace oomtape::logs
