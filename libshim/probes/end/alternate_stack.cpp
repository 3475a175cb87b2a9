#include "libshim/probes/end/alternate_stack.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>

#include "libshim/loader/lookup.h"
#include "libshim/probes/end/end.h"

namespace oomtape::shim {
namespace {

// We need little of it, but the job's SA_ONSTACK handlers for signals that we leave alone run here.
constexpr std::size_t kSize = 256 << 10;
constexpr std::size_t kGuard = 64 << 10;  // the largest page

constinit thread_local char* ours = nullptr;
constinit NextFunction<int(const stack_t*, stack_t*)> next_sigaltstack("sigaltstack");

[[gnu::constructor]] void find_real_sigaltstack() {
  const KeepErrno keep;
  next_sigaltstack.get();
}

stack_t installed() {
  stack_t stack{};
  syscall(SYS_sigaltstack, nullptr, &stack);
  return stack;
}

void install_if_none() {
  const stack_t stack{ours, 0, kSize};
  if (ours != nullptr && (installed().ss_flags & SS_DISABLE) != 0) {
    syscall(SYS_sigaltstack, &stack, nullptr);
  }
}

void give_back(void* /*value*/) {
  const KeepErrno keep;
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (is_our_stack(installed()) && syscall(SYS_sigaltstack, &none, nullptr) != 0) return;
  unmap_array(std::exchange(ours, nullptr) - kGuard, kGuard + kSize);
}

std::optional<pthread_key_t> exit_key() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static constinit std::optional<pthread_key_t> key;
  pthread_once(&once, [] {
    if (pthread_key_t made = 0; pthread_key_create(&made, give_back) == 0) key = made;
  });
  return key;
}

}  // namespace

bool is_our_stack(const stack_t& stack) { return ours != nullptr && stack.ss_sp == ours; }

void watch_this_thread() {
  const auto key = exit_key();
  if (char* pages = ours == nullptr && key ? map_array<char>(kGuard + kSize) : nullptr) {
    mprotect(pages, kGuard, PROT_NONE);
    ours = pages + kGuard;
    pthread_setspecific(*key, ours);
  }
  install_if_none();
}

OOMTAPE_EXPORT int sigaltstack(const stack_t* stack, stack_t* old) noexcept {
  const int result = next_sigaltstack.get()(stack, old);
  if (result != 0) return result;
  if (old != nullptr && is_our_stack(*old)) *old = {nullptr, SS_DISABLE, 0};
  if (stack != nullptr) install_if_none();
  return result;
}

}  // namespace oomtape::shim
