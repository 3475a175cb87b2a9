// AArch64, with its standard calling convention. x86_64/machine.h says what the names mean.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#define OOMTAPE_MACHINE "aarch64"
#define OOMTAPE_FIRST_GLIBC "GLIBC_2.17"

#define OOMTAPE_CALLERS_SP(frame) __builtin_dwarf_cfa()

// The place for a returned class is in x8, which C++ cannot name. So a hook is entered through a
// stub that passes it on as a floating-point argument, and call_with_x8.S puts it back.
#define OOMTAPE_HOOK_ENTRY(function, symbol, ...)                                              \
  asm(".pushsection .text\n.balign 4\n.globl " symbol "\n.type " symbol ", %function\n" symbol \
      ":\n.cfi_startproc\nfmov d0, x8\nb " #function "\n.cfi_endproc\n.popsection");           \
  extern "C" [[gnu::used, gnu::flatten]] Word function(__VA_ARGS__)

extern "C" void oomtape_call_with_x8();

namespace oomtape::shim::machine {

using ResultPlace = double;

template <class... Words>
std::uintptr_t call(void* function, ResultPlace place, Words... words) {
  using Stub = std::uintptr_t(double, double, Words...);
  return reinterpret_cast<Stub*>(reinterpret_cast<void*>(oomtape_call_with_x8))(
      place, __builtin_bit_cast(double, function), words...);
}

inline constexpr std::size_t kResultWords = 0;
inline constexpr std::size_t kLargeArgumentWords = 1;  // the address of a copy

// Its counter can be as slow as the tape's clock, so none is read.
inline constexpr std::string_view kTickSource = "none";
inline std::uint64_t read_ticks() { return 0; }
inline void relax() { asm volatile("isb"); }
inline void prefetch_to_write(const void* address) { __builtin_prefetch(address, 1); }

inline std::uintptr_t ip_of(const mcontext_t& registers) { return registers.pc; }
inline std::uintptr_t sp_of(const mcontext_t& registers) { return registers.sp; }

inline std::optional<std::uintptr_t> dwarf_register(const mcontext_t& registers,
                                                    std::size_t number) {
  if (number <= 30) return registers.regs[number];
  if (number == 31) return registers.sp;
  if (number == 32) return registers.pc;
  return {};
}

template <class Read>
bool undo_call(mcontext_t& registers, const Read& /*read*/) {
  registers.pc = registers.regs[30] - 1;
  return true;
}

// mov x8, #139; svc #0
inline constexpr std::uint64_t kSignalReturn = 0xd400'0001'd280'1168;
inline constexpr std::size_t kContextAtEntry = sizeof(siginfo_t);
inline constexpr std::size_t kContextAtReturn = sizeof(siginfo_t);
inline constexpr std::uintptr_t kRedZone = 0;

// Vector registers that do not fit in the context lie beyond it, where one of its records points.
inline void relocate(mcontext_t& registers, std::uintptr_t distance) {
  constexpr std::uint32_t kExtraMagic = 0x4558'5401;
  struct [[gnu::may_alias]] Record {
    std::uint32_t magic, size;
    std::uint64_t extra;
  };
  for (std::size_t at = 0; at + sizeof(Record) <= sizeof registers.__reserved;) {
    auto& record = *reinterpret_cast<Record*>(&registers.__reserved[at]);
    if (record.magic == kExtraMagic) record.extra += distance;
    if (record.size == 0) return;
    at += record.size;
  }
}

}  // namespace oomtape::shim::machine
