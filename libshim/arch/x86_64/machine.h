// x86-64, with the System V calling convention.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#define OOMTAPE_MACHINE "x86_64"
#define OOMTAPE_FIRST_GLIBC "GLIBC_2.2.5"

// The stack pointer of whoever called the function that this is written in, and has `frame`.
#define OOMTAPE_CALLERS_SP(frame) (static_cast<const std::uintptr_t*>(frame) + 2)

// Starts the definition of a hook that is exported as `symbol`. See loader/hook.h.
#define OOMTAPE_HOOK_ENTRY(function, symbol, ...)        \
  OOMTAPE_EXPORT Word function(__VA_ARGS__) asm(symbol); \
  [[gnu::flatten]] Word function(__VA_ARGS__)

namespace oomtape::shim::machine {

// The place for a returned class is an ordinary argument, so there is nothing more to carry.
struct ResultPlace {};

template <class... Words>
std::uintptr_t call(void* function, ResultPlace /*place*/, Words... words) {
  return reinterpret_cast<std::uintptr_t (*)(Words...)>(function)(words...);
}

// How many words precede the arguments of a function that returns a class through memory.
inline constexpr std::size_t kResultWords = 1;
// How many words a trivial class of more than 16 bytes takes among the arguments. It is copied to
// the stack, and so comes after all that is in registers.
inline constexpr std::size_t kLargeArgumentWords = 0;

// Linux's name for the counter that read_ticks reads, as a clock source.
inline constexpr std::string_view kTickSource = "tsc";
inline std::uint64_t read_ticks() { return __builtin_ia32_rdtsc(); }
// For a loop that waits for another thread. It takes some tens of nanoseconds.
inline void relax() { __builtin_ia32_pause(); }
inline void prefetch_to_write(const void* address) {
  asm volatile("prefetchw (%0)" ::"r"(address));
}

inline std::uintptr_t ip_of(const mcontext_t& registers) { return registers.gregs[REG_RIP]; }
inline std::uintptr_t sp_of(const mcontext_t& registers) { return registers.gregs[REG_RSP]; }

inline std::optional<std::uintptr_t> dwarf_register(const mcontext_t& registers,
                                                    std::size_t number) {
  static constexpr std::array kOrder = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                        REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                        REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  if (number >= kOrder.size()) return {};
  return registers.gregs[kOrder[number]];
}

// From a function's first instruction back into the call. `read(address, out, size)` may fail.
template <class Read>
bool undo_call(mcontext_t& registers, const Read& read) {
  if (!read(sp_of(registers), &registers.gregs[REG_RIP], sizeof(greg_t))) return false;
  registers.gregs[REG_RSP] += sizeof(greg_t);
  --registers.gregs[REG_RIP];
  return true;
}

// The instructions that a signal handler returns to: mov $15, %rax; syscall.
inline constexpr std::uint64_t kSignalReturn = 0x0f00'0000'0fc0'c748;
// From the stack pointer to the ucontext_t, as a handler starts and once it has returned.
inline constexpr std::size_t kContextAtEntry = sizeof(void*);
inline constexpr std::size_t kContextAtReturn = 0;
inline constexpr std::uintptr_t kRedZone = 128;

// Mends the pointers in a signal's frame that has been copied `distance` away.
inline void relocate(mcontext_t& registers, std::uintptr_t distance) {
  if (registers.fpregs == nullptr) return;
  registers.fpregs =
      reinterpret_cast<fpregset_t>(reinterpret_cast<std::uintptr_t>(registers.fpregs) + distance);
}

}  // namespace oomtape::shim::machine
