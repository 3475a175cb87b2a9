// What in a core dump depends on the processor. Cores are read on the kind that wrote them.
#pragma once

#include <elf.h>
#include <sys/procfs.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include <array>
#include <bit>
#include <csignal>
#include <optional>

#include "analyzer/model/units.h"

namespace oomtape::core_machine {

#ifdef __x86_64__
inline constexpr int kElfMachine = EM_X86_64;
inline constexpr const char* kName = "x86-64";
inline constexpr int kDwarfStackPointer = 7;
// From a signal frame's stack pointer to the registers that the kernel saved.
inline constexpr Bytes kSavedRegisters = offsetof(ucontext_t, uc_mcontext);

inline Address ip_of(const elf_prstatus& thread) {
  return std::bit_cast<user_regs_struct>(thread.pr_reg).rip;
}

inline std::array<std::uint64_t, 17> dwarf_registers(const elf_prstatus& thread) {
  const auto r = std::bit_cast<user_regs_struct>(thread.pr_reg);
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

inline std::optional<Address> fault_address(const mcontext_t& saved) {
  constexpr int kPageFault = 14;
  if (saved.gregs[REG_TRAPNO] != kPageFault) return {};
  return saved.gregs[REG_CR2];
}
#else
inline constexpr int kElfMachine = EM_AARCH64;
inline constexpr const char* kName = "AArch64";
inline constexpr int kDwarfStackPointer = 31;
inline constexpr Bytes kSavedRegisters = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);

inline Address ip_of(const elf_prstatus& thread) { return thread.pr_reg[32]; }

inline std::array<std::uint64_t, 32> dwarf_registers(const elf_prstatus& thread) {
  std::array<std::uint64_t, 32> registers{};
  for (std::size_t i = 0; i < registers.size(); ++i) registers[i] = thread.pr_reg[i];
  return registers;
}

// It is 0 for a signal that was sent, so a fault at 0 itself goes unrecognised.
inline std::optional<Address> fault_address(const mcontext_t& saved) {
  if (saved.fault_address == 0) return {};
  return saved.fault_address;
}
#endif

}  // namespace oomtape::core_machine
