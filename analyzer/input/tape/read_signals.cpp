#include "analyzer/input/tape/read_signals.h"

#include <fmt/core.h>

#include <csignal>
#include <cstring>

namespace oomtape {
namespace {

using namespace std::chrono_literals;

// A process that lives on for longer did not take it for a request to stop: a notebook's SIGINT.
constexpr auto kLongestGrace = 5min;
// Other threads go on while a handler prints its report.
constexpr auto kLongestLastWords = 10s;
// More than this are part of the job's normal work.
constexpr std::uint64_t kRareFaults = 2;

using Slot = std::optional<tape::Records>;

struct Slots {
  Slot fatal;
  Slot fault;  // that the job caught
  Slot stop;
};

Slots read_slots(TapeImage& image) {
  Slots slots;
  for (const TapeChain* chain : image.chains(layout::ChainKind::kSignal)) {
    tape::Records records = image.records(*chain);
    const tape::Signal& signal = records.signal();
    if (signal.number() == 0 || signal.number() >= NSIG) {
      image.flawed = true;
      continue;
    }
    (signal.fatal()         ? slots.fatal
     : signal.faults() != 0 ? slots.fault
                            : slots.stop) = std::move(records);
  }
  return slots;
}

Crash crash_of(TapeContext& tape, tape::Records records, Symbolizer* symbolizer, Process& process) {
  records.clear_stacks();
  records.clear_sites();
  tape::Stack& stack = *records.add_stacks();
  stack.set_id(1);
  for (const tape::Frame& frame : records.frames()) stack.add_frames(frame.id());
  tape::Site& site = *records.add_sites();
  site.set_id(1);
  site.set_stack(1);
  SiteTable sites(records, symbolizer);

  const tape::Signal& signal = records.signal();
  Crash crash{.signal = static_cast<int>(signal.number()),
              .fault_address = OOMTAPE_FIELD(signal, fault_address),
              .sender = OOMTAPE_FIELD(signal, sender),
              .thread = signal.thread(),
              .time = tape.time(signal.time()),
              .stack_overflow = signal.stack_overflow(),
              .stack = sites.site(1)->stack};
  for (const std::string& problem : sites.problems()) {
    if (!tape.sites.problems().contains(problem) &&
        std::ranges::count(process.notes, problem) == 0) {
      process.notes.push_back(problem);
    }
  }
  return crash;
}

bool worked_after(const TapeContext& tape, Time time) {
  return std::ranges::any_of(tape.pools, [&](const auto& entry) {
    return entry.second.end && tape.time(entry.second.end->last_allocation_time) > time;
  });
}

// The record of the signal that the process died of, if it did.
const Slot& cause_of_death(const TapeContext& tape, const Slots& slots, Fate fate) {
  const bool raised = slots.fatal && slots.fatal->signal().sender() == tape.image.header().pid();
  // A handler that sends its signal to the whole process may have another thread die of it.
  for (const Slot* caught : {&slots.fault, &slots.stop}) {
    if (raised && *caught && (*caught)->signal().number() == slots.fatal->signal().number()) {
      return *caught;
    }
  }
  // A crash handler can fault, or hang until someone ends the process. Where SIGABRT does not kill,
  // as in a container's first process, abort() goes on to a fault that has no address.
  const bool cut_short = slots.fatal ? !raised && !slots.fatal->signal().has_fault_address() &&
                                           !slots.fatal->signal().stack_overflow()
                                     : fate == Fate::kVanished;
  if (cut_short && slots.fault) {
    const tape::Signal& fault = slots.fault->signal();
    if (fault.ends_anyway() && fault.faults() <= kRareFaults &&
        !worked_after(tape, tape.time(fault.time()) + kLongestLastWords)) {
      return slots.fault;
    }
  }
  return slots.fatal;
}

}  // namespace

void read_signals(TapeContext& tape, Symbolizer* symbolizer, Process& process) {
  const Slots slots = read_slots(tape.image);
  for (const Slot* slot : {&slots.fatal, &slots.fault, &slots.stop}) {
    if (*slot)
      process.last_seen = std::max(*process.last_seen, tape.time((*slot)->signal().time()));
  }
  if (slots.stop && *process.last_seen - tape.time(slots.stop->signal().time()) <= kLongestGrace) {
    process.asked_to_stop = crash_of(tape, *slots.stop, symbolizer, process);
  }
  if (const Slot& cause = cause_of_death(tape, slots, process.fate)) {
    process.crash = crash_of(tape, *cause, symbolizer, process);
    process.fate = Fate::kCrashed;
  } else if (process.fate == Fate::kVanished && slots.fault &&
             slots.fault->signal().faults() <= kRareFaults) {
    const tape::Signal& fault = slots.fault->signal();
    if (worked_after(tape, tape.time(fault.time()))) return;
    process.notes.push_back(fmt::format(
        "After its last allocation the process caught signal {} ({}){}. The tape does not show "
        "whether its handler recovered.",
        fault.number(), strsignal(static_cast<int>(fault.number())),
        fault.has_fault_address() ? fmt::format(" at address {:#x}", fault.fault_address()) : ""));
  }
}

}  // namespace oomtape
