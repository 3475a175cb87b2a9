// Handles signals and dies in many ways, and prints all that it can see of how they are handled.
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "libshim/arch/machine.h"
#include "tests/support/steps.h"

// It is libc's sigaction by a name that nobody interposes.
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);

namespace {

using Handler = void (*)(int, siginfo_t*, void*);

int* volatile near_null = reinterpret_cast<int*>(0x10);
volatile int zero = 0;
int flags = 0;  // for the handlers that follow
std::array<char, 1 << 16> own_stack;
char* guarded = nullptr;
struct sigaction previous;

[[gnu::noinline]] void fault(int /*unused*/ = 0) { *near_null = 1; }

[[gnu::noinline]] int recurse(int depth) {
  std::array<volatile char, 200> local{};
  return zero != 0 ? 0 : recurse(depth + 1) + local[depth % 200];
}

template <class Body>
void on_thread(Body body) {
  std::thread(body).join();
}

void install(int signal, Handler handler) {
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  sigaddset(&action.sa_mask, SIGUSR2);
  sigaction(signal, &action, &previous);
}

void describe(int signal, siginfo_t* info, void* context) {
  const char* here = static_cast<char*>(__builtin_frame_address(0));
  const auto* sp = reinterpret_cast<char*>(
      oomtape::shim::machine::sp_of(static_cast<ucontext_t*>(context)->uc_mcontext));
  const bool on_own = own_stack.begin() <= here && here < own_stack.end();
  std::printf("signal %d %d, code %d, errno %d, on %s stack, ", signal, info->si_signo,
              info->si_code, errno,
              on_own                            ? "its alternate"
              : here < sp && sp - here < 32'768 ? "the interrupted"
                                                : "another");
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::printf("blocking %lx\n", blocked.__val[0]);
}

void other_handler(int /*signal*/) { std::puts("other handler"); }

const char* name_of(sighandler_t handler) {
  return handler == SIG_DFL                                                      ? "default"
         : handler == SIG_IGN                                                    ? "ignore"
         : handler == other_handler                                              ? "other"
         : reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(describe) ? "describe"
                                                                                 : "unknown";
}

void show_action(int signal) {
  struct sigaction action {};
  const int result = sigaction(signal, nullptr, &action);
  std::printf("%d: %d %s %x %lx\n", signal, result, name_of(action.sa_handler), action.sa_flags,
              action.sa_mask.__val[0]);
}

void show(int /*unused*/) {
  for (int signal = 0; signal <= NSIG; ++signal) show_action(signal);
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  std::printf("stack %d %zu %d\n", stack.ss_flags, stack.ss_size, stack.ss_sp == own_stack.data());
}

void use_own_stack(int disable) {
  const stack_t stack{own_stack.data(), disable != 0 ? SS_DISABLE : 0, own_stack.size()};
  sigaltstack(&stack, nullptr);
}

// Sets and raises signals at random. None that is raised has the default action.
void shuffle(int seed) {
  constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGABRT, SIGTERM, SIGINT, SIGUSR1, SIGPIPE, 40};
  std::mt19937 random(seed);
  for (int i = 0; i < 2'000; ++i) {
    const int number = kSignals[random() % kSignals.size()];
    if (i == 100) start();
    flags = static_cast<int>(random() & (SA_RESETHAND | SA_NODEFER | SA_RESTART | SA_ONSTACK));
    const std::array<sighandler_t, 3> simple = {SIG_DFL, SIG_IGN, other_handler};
    switch (random() % 8) {
      case 0:
        std::puts(name_of(signal(number, simple[random() % 3])));
        break;
      case 1:
        std::puts(name_of(sysv_signal(number, simple[random() % 3])));
        break;
      case 2:
        use_own_stack(static_cast<int>(random() % 2));
        break;
      default:
        install(number, describe);
    }
    sigaction(number, nullptr, &previous);
    errno = i;
    if (previous.sa_handler != SIG_DFL) raise(number);
    show_action(number);
  }
  show(0);
}

// As a JVM or a garbage collector does. The handler also changes a register, and a vector register
// has to come through.
void fault_routinely(int times) {
  guarded = static_cast<char*>(mmap(nullptr, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  install(SIGSEGV, [](int, siginfo_t* info, void* context) {
    if (info->si_addr != guarded) std::abort();
    mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
    registers.gregs[REG_RIP] += 2;
    registers.gregs[REG_RAX] = 1;
    asm volatile("xorps %%xmm7, %%xmm7" ::: "xmm7");
#else
    registers.pc += 4;
    registers.regs[9] = 1;
    asm volatile("movi d7, 0" ::: "v7");
#endif
  });
  long sum = 0;
  for (long i = 0; i < times; ++i) {
    long result = reinterpret_cast<long>(guarded);
    long kept = i;
#ifdef __x86_64__
    asm volatile("movq %1, %%xmm7; mov (%%rax), %%eax; movq %%xmm7, %1"
                 : "+a"(result), "+r"(kept)::"xmm7");
#else
    asm volatile("fmov d7, %1; ldr w9, [%0]; mov %0, x9; fmov %1, d7"
                 : "+r"(result), "+r"(kept)::"x9", "v7");
#endif
    sum += result + kept;
  }
  std::printf("sum %ld\n", sum);
}

// The timer repeats until a handler writes, so a signal is sure to land in the read.
void interrupt_read(int /*unused*/) {
  static std::array<int, 2> ends;
  static int alarms = 0;
  if (pipe(ends.data()) != 0) return;
  install(SIGALRM, [](int, siginfo_t*, void*) {
    if (++alarms == 50) zero = write(ends[1], "", 1) != 1;
  });
  const itimerval often{{0, 2'000}, {0, 2'000}};
  setitimer(ITIMER_REAL, &often, nullptr);
  char byte = 0;
  const ssize_t result = read(ends[0], &byte, 1);
  alarm(0);
  std::printf("read %zd\n", result);
}

void send_from_child(int signal) {
  const pid_t child = fork();
  if (child == 0) _exit(kill(getppid(), signal));
  status_of(child);
}

void block(int signal) {
  sigset_t set{};
  sigaddset(&set, signal);
  sigprocmask(SIG_BLOCK, &set, nullptr);
}

void fault_while_loader_is_locked(int /*unused*/) {
  dl_iterate_phdr(
      [](dl_phdr_info*, size_t, void*) {
        on_thread([] { fault(); });
        return 1;
      },
      nullptr);
}

void fault_on_many_threads(int count) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, count);
  std::vector<std::thread> threads(count);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      pthread_barrier_wait(&barrier);
      fault();
    });
  }
  threads[0].join();
}

void read_past_own_file(int /*unused*/) {
  zero = *static_cast<int*>(mmap(nullptr, 4096, PROT_READ, MAP_SHARED, memfd_create("", 0), 0));
}

void chain_behind_our_back(int signal) {
  static struct sigaction old;
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    std::puts("chaining");
    if (old.sa_handler != SIG_DFL) old.sa_sigaction(number, info, context);
  };
  __sigaction(signal, &action, &old);
}

#define HANDLER(name, ...) \
  STEP(name, install(n, []([[maybe_unused]] int s, siginfo_t*, void*) { __VA_ARGS__; }))

const Steps kSteps = {
    {"start", start},
    STEP("refuse", allocate(size_t{1} << 40)),
    STEP("churn", churn(n)),
    STEP("flags", flags = n),
    STEP("one_shot", flags = SA_RESETHAND),
    STEP("ignore", signal(n, SIG_IGN)),
    STEP("default", signal(n, SIG_DFL)),
    STEP("describe", install(n, describe)),
    HANDLER("returning", ),
    HANDLER("raising", signal(s, SIG_DFL), raise(s)),
    HANDLER("aborting", std::abort()),
    HANDLER("exiting", _exit(3)),
    HANDLER("faulting", *(near_null + 1) = 1),
    HANDLER("killing", signal(s, SIG_DFL), kill(getpid(), s), pause()),
    STEP("chaining", install(n,
                             [](int s, siginfo_t* info, void* context) {
                               std::puts("chaining again");
                               previous.sa_sigaction(s, info, context);
                             })),
    {"foreign", chain_behind_our_back},
    {"own_stack", use_own_stack},
    {"show", show},
    {"shuffle", shuffle},
    {"routine", fault_routinely},
    {"interrupt_read", interrupt_read},
    {"block", block},
    STEP("suspend", const sigset_t none{}; sigsuspend(&none)),
    STEP("raise", raise(n)),
    {"send", send_from_child},
    // NOLINTNEXTLINE(bugprone-command-processor)
    STEP("system", std::printf("%d\n", std::system("grep ^Sig[BI] /proc/self/status"))),
    STEP("exec", execlp("grep", "grep", "^Sig[BI]", "/proc/self/status", nullptr)),
    {"fault", fault},
    STEP("fault_on_thread", on_thread([] { fault(); })),
    {"fault_on_threads", fault_on_many_threads},
    {"fault_with_loader_locked", fault_while_loader_is_locked},
    STEP("wild", *reinterpret_cast<volatile int*>(0xdead'beef'dead'beef + zero) = 1),
    STEP("call_null", reinterpret_cast<void (*)()>(near_null)(); zero = 0),
    STEP("overflow", zero = recurse(0)),
    STEP("overflow_on_thread", on_thread([] {
           start();
           zero = recurse(0);
         })),
    {"bus", read_past_own_file},
#ifdef __x86_64__
    STEP("illegal", __builtin_trap()),
    STEP("trap", asm volatile("int3")),
#else
    STEP("illegal", asm volatile("udf 0")),
    STEP("trap", __builtin_trap()),
#endif
    STEP("divide", zero = n / zero),
    STEP("abort", std::abort()),
};

}  // namespace

int main(int /*argc*/, char** argv) { return take_steps(kSteps, argv); }
