// What happens when a signal arrives: it is recorded, and then handled as the job asked.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "libshim/probes/end/alternate_stack.h"
#include "libshim/probes/end/dispositions.h"
#include "libshim/probes/end/end.h"
#include "libshim/probes/end/signal_log.h"

namespace oomtape::shim {
namespace {

constexpr std::uintptr_t kPage = 4096;
constexpr std::uintptr_t kRegisterAlignment = 64;  // of the vector registers in a signal's frame
constexpr std::uintptr_t kLargestFrame = 64 << 20;

// Either a push ran into the guard, or a new frame lies beyond it.
bool overflows(std::uintptr_t address, std::uintptr_t sp) {
  return address <= sp ? sp - address <= kPage : address - sp < kLargestFrame && !is_readable(sp);
}

bool is_on(const stack_t& stack, std::uintptr_t sp) {
  const auto low = reinterpret_cast<std::uintptr_t>(stack.ss_sp);
  return low < sp && sp <= low + stack.ss_size;
}

SignalFacts facts_of(int number, const siginfo_t& info, const ucontext_t& context, Clock clock) {
  SignalFacts signal{
      .number = number, .time = clock.now(), .place = innermost_frame(context.uc_mcontext)};
  signal.on_alternate_stack = is_on(context.uc_stack, signal.place.sp);
  signal.from_instruction = is_fault(number) && info.si_code > 0;
  if (info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_QUEUE) {
    if (info.si_pid != 0) signal.sender = info.si_pid;  // 0 is outside our pid namespace
    signal.from_self = info.si_pid == getpid();
    signal.ends_anyway = number == SIGABRT && signal.from_self;
  }
  // A general protection fault, as from a pointer that is no address at all, names none.
  if (signal.from_instruction && info.si_code != SI_KERNEL && number != SIGTRAP &&
      number != SIGSYS) {
    const auto address = reinterpret_cast<std::uintptr_t>(info.si_addr);
    signal.fault_address = address;
    signal.stack_overflow =
        number == SIGSEGV && address != signal.place.ip - 1 && overflows(address, signal.place.sp);
  }
  return signal;
}

// Queues the signal again as it came, so that it strikes at the interrupted instruction once we
// return. The exit status and the core are then what they would have been.
void die_on_return(int number, siginfo_t& info, ucontext_t& context) {
  restore_default_action(number);
  sigdelset(&context.uc_sigmask, number);  // sigsuspend and ppoll unblock it only for their wait
  const long thread = syscall(SYS_gettid);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, &info) != 0) {
    syscall(SYS_tgkill, getpid(), thread, number);
  }
}

// The kernel may have built the frame on an alternate stack only because we asked. Then this copies
// it to where it would have been, and returns the distance; nothing if there is no room there.
std::optional<std::uintptr_t> move_frame(std::uintptr_t frame, ucontext_t& context,
                                         Disposition job) {
  // A handler that chains to ours has a frame of its own in between.
  if (reinterpret_cast<std::uintptr_t>(&context) != frame + machine::kContextAtEntry) return 0;
  const stack_t& stack = context.uc_stack;
  const std::uintptr_t top = reinterpret_cast<std::uintptr_t>(stack.ss_sp) + stack.ss_size;
  const std::uintptr_t sp = innermost_frame(context.uc_mcontext).sp;
  const bool switched = is_on(stack, frame) && !is_on(stack, sp);
  if (!switched || (job.on_stack && !is_our_stack(stack))) return 0;

  const std::uintptr_t distance = (sp - machine::kRedZone - top) & ~(kRegisterAlignment - 1);
  for (std::uintptr_t at = top - sizeof at; at > frame; at -= kPage) {
    if (!try_to_overwrite(at + distance)) return {};
  }
  if (!try_to_overwrite(frame + distance)) return {};
  std::memcpy(reinterpret_cast<void*>(frame + distance), reinterpret_cast<void*>(frame),
              top - frame);
  machine::relocate(
      reinterpret_cast<ucontext_t*>(frame + machine::kContextAtEntry + distance)->uc_mcontext,
      distance);
  return distance;
}

}  // namespace

struct Handover {
  std::uintptr_t handler = 0;  // 0 to return from the signal
  std::uintptr_t distance = 0;
};

// It may be on a small alternate stack of the job's.
extern "C" Handover oomtape_deliver(int number, siginfo_t* info, ucontext_t* context,
                                    unsigned entry, std::uintptr_t frame) {
  const KeepErrno keep;
  const Disposition job = disposition_of(entry);
  if (info == nullptr || context == nullptr) return {job.handler};  // from a handler that chains
  Recorder* recorder = own_recording();
  if (recorder != nullptr && number == SIGBUS && info->si_code > 0 &&
      recorder->tape.ring.abandon_if_at(info->si_addr)) {
    if (job.one_shot) undo_reset(number, entry);
    return {};
  }
  SignalLog* log = recorder != nullptr ? SignalLog::current() : nullptr;
  SignalFacts signal =
      facts_of(number, *info, *context, recorder != nullptr ? recorder->tape.clock : Clock{});

  if (const auto distance = job.handler != 0 ? move_frame(frame, *context, job) : std::nullopt) {
    if (recorder != nullptr && job.one_shot) wrap_after_reset(number, job);
    if (log != nullptr && (is_fault(number) || is_request_to_stop(number))) {
      signal.ends_anyway |= is_fault(number) && job.one_shot;
      log->note_caught(signal, *context);
    }
    return {job.handler, *distance};
  }

  // Such a handler passes on to what it takes for another one, and would not to SIG_DFL.
  if (job.handler == 0 && !is_fault(number) && has_foreign_handler(number)) return {};
  if (job.handler == 0 && !signal.from_instruction && getpid() == 1) {
    // The kernel would have dropped it. abort() goes on to fault.
    if (log != nullptr) log->note_caught(signal, *context);
    return {};
  }
  BlockSignals::until_return();
  // The kernel, too, answers with SIGSEGV when a handler's frame does not fit.
  if (job.handler != 0 && number != SIGSEGV) {
    number = SIGSEGV;
    *info = {.si_signo = SIGSEGV, .si_code = SI_KERNEL};
    signal = {.number = SIGSEGV, .stack_overflow = true, .time = signal.time};
  }
  if (log != nullptr) log->note_fatal(signal, *context);
  die_on_return(number, *info, *context);
  return {};
}

}  // namespace oomtape::shim
