/* Getting out of Chibi's C code, when it faults or runs on and on. Both are done by a signal's
 * handler, which switches back to nw_run. */
#include "bridge.h"

#include <link.h>
#include <math.h>
#include <signal.h>
#include <time.h>

enum { ALARM = SIGURG };

static struct sigaction outer_actions[NSIG];

typedef struct { uintptr_t start, size; } code_range;
static code_range chibi_code, libc_code;

static int stopped_in(code_range code, const ucontext_t *context) {
#ifdef __aarch64__
  uintptr_t instruction = context->uc_mcontext.pc;
#else
  uintptr_t instruction = context->uc_mcontext.gregs[REG_RIP];
#endif
  return instruction - code.start < code.size;
}

/* Chibi's reader recurses without a bound, and Chibi is not memory-safe. A fault inside a fiber
 * ends that fiber, unless it is in libc: malloc may hold its lock, or memcpy may have written over
 * anything. That fault, and any outside a fiber, goes to whatever handled it before. */
static void on_fault(int signal, siginfo_t *fault, void *context) {
  nw_fiber *fiber = nw_current();
  int overflow = fiber && (size_t)((char *)fault->si_addr - fiber->stack) < NW_GUARD_BYTES;
  if (!fiber || (!overflow && stopped_in(libc_code, context))) {
    sigaction(signal, &outer_actions[signal], NULL);
    raise(signal);
    return;
  }
  fiber->machine->is_suspect |= !overflow;
  fiber->status = overflow ? NW_TOO_NESTED : NW_LOST;
  fiber->interrupted = 1;
  setcontext(&fiber->outside);
}

/* Some of Chibi's loops neither tick nor allocate, as when it compares or quotes a circular value.
 * It is safe to pause anywhere in Chibi's own code, which holds no lock and no thread-local data.
 * It is not safe in libc, so then this waits for the next alarm. */
static void on_alarm(int signal, siginfo_t *unused, void *context) {
  ucontext_t *interrupted = context;
  if (!stopped_in(chibi_code, interrupted) || !nw_current()) return;
  nw_current()->interrupted = 1;
  nw_leave(nw_current(), NW_PAUSED);
  /* On return, the kernel restores the signal stack that is saved in `interrupted`. The fiber may
   * have been resumed in another thread, so save this thread's own there. */
  sigaltstack(NULL, &interrupted->uc_stack);
}

static int find_code(struct dl_phdr_info *library, size_t size, void *unused) {
  for (int i = 0; i < library->dlpi_phnum; i++) {
    const ElfW(Phdr) *header = &library->dlpi_phdr[i];
    code_range code = {library->dlpi_addr + header->p_vaddr, header->p_memsz};
    if ((uintptr_t)sexp_scheme_init - code.start < code.size) chibi_code = code;
    if ((uintptr_t)swapcontext - code.start < code.size) libc_code = code;
  }
  return 0;
}

static void prepare_process(void) {
  dl_iterate_phdr(find_code, NULL);
  struct sigaction alarm = {.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(ALARM, &alarm, NULL);
  struct sigaction fault = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  for (const int *signal = (const int[]){SIGSEGV, SIGBUS, SIGFPE, 0}; *signal; signal++)
    sigaction(*signal, &fault, &outer_actions[*signal]);
}

static void prepare_thread(void) {
  static __thread char spare_stack[64 << 10];
  static __thread int thread_is_ready;
  static int process_is_ready;
  if (thread_is_ready) return;
  thread_is_ready = 1;
  stack_t present;
  sigaltstack(NULL, &present);
  if (present.ss_flags & SS_DISABLE)
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
  if (!__atomic_exchange_n(&process_is_ready, 1, __ATOMIC_SEQ_CST)) prepare_process();
}

/* Runs the fiber until it leaves. If it has not left soon after `seconds`, an alarm pauses it. */
void nw_enter(nw_fiber *fiber, double seconds) {
  prepare_thread();
  struct sigevent target = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM};
  target._sigev_un._tid = gettid();
  timer_t timer;
  long overtime = fiber->machine->limits.alarm_nanoseconds;
  int timed = overtime && isfinite(seconds) && !timer_create(CLOCK_MONOTONIC, &target, &timer);
  if (timed) {
    long first = seconds * 1e9 + overtime;
    struct itimerspec times = {{0, overtime}, {first / 1000000000, first % 1000000000}};
    timer_settime(timer, 0, &times, NULL);
  }
  swapcontext(&fiber->outside, &fiber->inside);
  if (timed) timer_delete(timer);
}
