#include "libshim/stacks/unwinder.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <optional>

#include "libshim/base/pages.h"
#include "libshim/base/system.h"
#include "libshim/loader/lookup.h"
#include "libshim/stacks/interrupted_stack.h"
#include "libshim/thread_state.h"

namespace oomtape::shim {
namespace {

constexpr std::uintptr_t kWord = sizeof(std::uintptr_t);
constexpr std::uint64_t kLongestForkWait = 2'000'000;  // microseconds

struct Libunwind {
  explicit Libunwind(void* handle) : library(handle) { decoy.fill(decoy_address()); }

  // A value for registers that a rule must not depend on. libunwind follows the pointers in an
  // unwind table's expressions unchecked, so whatever is read near it leads back to it.
  [[nodiscard]] std::uintptr_t decoy_address() const {
    return reinterpret_cast<std::uintptr_t>(&decoy[decoy.size() / 2]);
  }
  std::array<std::uintptr_t, 2048> decoy;

  void* library;
#ifdef __x86_64__
  OOMTAPE_LIBRARY_FUNCTION(get_context, unw_tdep_getcontext);
#else
  // It is a macro there.
  [[gnu::always_inline]] static int get_context(unw_context_t* context) {
    return static_cast<int>(unw_getcontext(context));
  }
#endif
  OOMTAPE_LIBRARY_FUNCTION(init, unw_init_local);
  OOMTAPE_LIBRARY_FUNCTION(step, unw_step);
  OOMTAPE_LIBRARY_FUNCTION(get_register, unw_get_reg);
  OOMTAPE_LIBRARY_FUNCTION(get_save_location, unw_get_save_loc);
  OOMTAPE_LIBRARY_FUNCTION(get_procedure, unw_get_proc_info);
  OOMTAPE_LIBRARY_FUNCTION(is_signal_frame, unw_is_signal_frame);
  OOMTAPE_LIBRARY_FUNCTION(get_accessors, unw_get_accessors);
  OOMTAPE_LIBRARY_FUNCTION(flush_cache, unw_flush_cache);
  OOMTAPE_LIBRARY_FUNCTION(address_space, unw_local_addr_space);
};

std::atomic<const Libunwind*> loaded = nullptr;
std::atomic<bool> missing = false;
std::atomic<int> unwinding = 0;
std::atomic<int> forking = 0;

// libunwind checks addresses by writing them to a pipe of its own. Once a job has closed all its
// descriptors, that pipe's numbers are the job's files.
int access_memory(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write,
                  void* /*argument*/) {
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const bool on_stack =
      this_thread.stack_low <= here && here <= address && address < this_thread.stack_high - kWord;
  if (!(on_stack && this_thread.stack_high != 0) && !is_readable(address)) return -UNW_EINVAL;
  auto* word = reinterpret_cast<unw_word_t*>(address);
  if (write != 0) {
    *word = *value;
  } else {
    *value = *word;
  }
  return 0;
}

}  // namespace

void load_unwinder() {
  if (loaded != nullptr || missing) return;
  void* handle = open_bundled("libunwind.so.8");
  const Libunwind* library = handle != nullptr ? make_lasting<Libunwind>(handle) : nullptr;
  if (library == nullptr || library->init == nullptr || library->get_save_location == nullptr) {
    missing = true;
    return;
  }
  load_interrupted_unwinder();
  loaded = library;
}

bool start_unwinder() {
  const Libunwind* library = loaded;
  if (library == nullptr) return false;
  const UnwindScope scope;
  library->get_accessors(*library->address_space)->access_mem = access_memory;
  return true;
}

#ifdef __x86_64__
namespace {

Caller registers(const Libunwind& library, unw_cursor_t& cursor) {
  Caller frame;
  library.get_register(&cursor, UNW_REG_IP, &frame.ip);
  library.get_register(&cursor, UNW_REG_SP, &frame.sp);
  library.get_register(&cursor, UNW_X86_64_RBP, &frame.bp);
  return frame;
}

struct Stepped {
  bool outermost = false;
  Caller caller;
  std::uintptr_t ip_slot = 0;
  std::uintptr_t bp_slot = 0;  // 0 if bp is not saved
};

// One step by the unwind table with every other register a decoy, so it goes astray if it needs
// one.
std::optional<Stepped> step_alone(const Libunwind& library, const Caller& frame) {
  unw_context_t context{};
  greg_t* values = context.uc_mcontext.gregs;
  std::fill_n(values, NGREG, static_cast<greg_t>(library.decoy_address()));
  values[REG_RIP] = static_cast<greg_t>(frame.ip);
  values[REG_RSP] = static_cast<greg_t>(frame.sp);
  values[REG_RBP] = static_cast<greg_t>(frame.bp);
  unw_cursor_t cursor;
  unw_proc_info_t procedure{};
  if (library.init(&cursor, &context) != 0 || library.get_procedure(&cursor, &procedure) != 0 ||
      procedure.end_ip - procedure.start_ip <= 1 /* made up, for want of a table */ ||
      library.is_signal_frame(&cursor) > 0) {
    return {};
  }
  const int result = library.step(&cursor);
  if (result < 0) return {};
  const auto slot = [&](int number) -> std::uintptr_t {
    unw_save_loc_t location{};
    library.get_save_location(&cursor, number, &location);
    const bool saved = location.type == UNW_SLT_MEMORY &&
                       location.u.addr != reinterpret_cast<std::uintptr_t>(&values[REG_RBP]);
    return saved ? location.u.addr : 0;
  };
  return Stepped{result == 0, registers(library, cursor), slot(UNW_X86_64_RIP),
                 slot(UNW_X86_64_RBP)};
}

}  // namespace

StepRule learn_step_rule(const UnwindScope& /*scope*/, const Caller& frame) {
  constexpr StepRule kOther{.kind = StepRule::kOther};
  const Libunwind* library = loaded;
  if (library == nullptr) return {.kind = StepRule::kOutermost};
  const auto stepped = step_alone(*library, frame);
  if (!stepped) return kOther;
  const std::uintptr_t top = stepped->caller.sp;
  // A zero that was read from the stack says nothing of other frames at this address.
  if (stepped->outermost)
    return stepped->ip_slot == 0 ? StepRule{.kind = StepRule::kOutermost} : kOther;
  if (top <= frame.sp || stepped->ip_slot != top - kWord) return kOther;

  // With bp moved, the frame's top either stays, or moves by as much.
  const std::uintptr_t decoy = library->decoy_address();
  const auto moved = step_alone(*library, {frame.ip, frame.sp, decoy});
  if (!moved || top > this_thread.stack_high) return kOther;
  const bool from_sp = moved->caller.sp == top;
  if (!from_sp && moved->caller.sp - decoy != top - frame.bp) return kOther;

  const auto saved_bp_words = [](const Stepped& step) {
    return step.bp_slot != 0 ? (step.caller.sp - step.bp_slot) / kWord : 0;
  };
  const std::uintptr_t words = (top - (from_sp ? frame.sp : frame.bp)) / kWord;
  const std::uintptr_t bp_words = saved_bp_words(*stepped);
  if (words > std::numeric_limits<std::uint16_t>::max() || bp_words != saved_bp_words(*moved) ||
      bp_words > std::min<std::uintptr_t>((top - frame.sp) / kWord, 255)) {
    return kOther;
  }
  return {static_cast<std::uint16_t>(words), static_cast<std::uint8_t>(bp_words),
          from_sp ? StepRule::kFromSp : StepRule::kFromBp};
}
#else
// A rule takes the return address from the top of the frame, where only x86-64 has it.
StepRule learn_step_rule(const UnwindScope& /*scope*/, const Caller& /*frame*/) {
  return {.kind = StepRule::kOther};
}
#endif

std::size_t unwind(const UnwindScope& /*scope*/, const Caller& from,
                   std::span<std::uintptr_t> out) {
  constexpr int kMostOwnFrames = 32;
  out[0] = from.ip;
  const Libunwind* library = loaded;
  unw_context_t context;
  unw_cursor_t cursor;
  if (library == nullptr || library->get_context(&context) != 0 ||
      library->init(&cursor, &context) != 0) {
    return 1;
  }
  unw_word_t sp = 0;
  for (int own = 0; library->get_register(&cursor, UNW_REG_SP, &sp) != 0 || sp != from.sp; ++own) {
    if (own == kMostOwnFrames || library->step(&cursor) <= 0) return 1;
  }
  std::size_t count = 1;
  while (count < out.size() && library->step(&cursor) > 0) {
    library->get_register(&cursor, UNW_REG_IP, &out[count++]);
  }
  return count;
}

void forget_unloaded_code(const UnwindScope& /*scope*/) {
  if (const Libunwind* library = loaded) library->flush_cache(*library->address_space, 0, 0);
}

UnwindScope::UnwindScope() {
  for (++unwinding; forking != 0; ++unwinding) {
    --unwinding;
    // The forking thread may be waiting for a lock that this one holds, so not for ever.
    const std::uint64_t start = clock_microseconds(CLOCK_MONOTONIC);
    while (forking != 0) {
      if (clock_microseconds(CLOCK_MONOTONIC) - start > kLongestForkWait) {
        ++unwinding;
        return;
      }
      sched_yield();
    }
  }
}

UnwindScope::~UnwindScope() { --unwinding; }

void pause_unwinding() {
  ++forking;
  const std::uint64_t start = clock_microseconds(CLOCK_MONOTONIC);
  while (unwinding != 0 && clock_microseconds(CLOCK_MONOTONIC) - start < kLongestForkWait) {
    sched_yield();
  }
}

void resume_unwinding() { --forking; }

void reset_unwinding_in_child() {
  forking = 0;
  unwinding = 0;
}

}  // namespace oomtape::shim
