/* Getting out of Chibi's C code, when it overflows its stack or runs on and on. Both are done by a
 * signal's handler, which switches back to nw_run. */
#include "bridge.h"

#include <math.h>
#include <sys/mman.h>

static struct sigaction outer_actions[NSIG];

/* libc may hold a lock that every session needs, as malloc does, so a fiber is not left there.
 * It is lent the guard's pages, one at a time, and a later fault in Chibi's code ends it. */
static int lend_guard(nw_fiber *fiber, size_t offset) {
  size_t start = offset & -(size_t)getpagesize();
  return start && !mprotect(fiber->stack + start, NW_GUARD_BYTES - start, PROT_READ | PROT_WRITE);
}

/* Chibi's reader recurses without a bound. A fault in a fiber's guard has harmed nothing, and ends
 * only that fiber. After any other, memory anywhere may be wrong, and no session may go on to
 * write its log or its project from it. So that goes to whatever handled it before. */
static void on_fault(int signal, siginfo_t *fault, void *context) {
  static const char last_words[] =
      "nodwyn: Chibi-Scheme crashed, so this process ends. Its sessions can be resumed.\n";
  nw_fiber *fiber = nw_current();
  if (fiber) {
    size_t offset = (uintptr_t)nw_fault_address(fault, context) - (uintptr_t)fiber->stack;
    if (offset < NW_GUARD_BYTES) {
      if (nw_stopped_in(NW_LIBC, context) && lend_guard(fiber, offset)) return;
      fiber->status = NW_TOO_NESTED;
      fiber->interrupted = 1;
      setcontext(&fiber->outside);
    }
    (void)!write(STDERR_FILENO, last_words, sizeof last_words - 1);
  }
  sigaction(signal, &outer_actions[signal], NULL);
  raise(signal);
}

/* Some of Chibi's loops neither tick nor allocate, as when it compares or quotes a circular value.
 * It is safe to pause anywhere in Chibi's own code, which holds no lock and no thread-local data.
 * It is not safe in libc, so then this waits for the next alarm. */
static void on_alarm(int signal, siginfo_t *unused, void *context) {
  ucontext_t *interrupted = context;
  if (!nw_stopped_in(NW_CHIBI, interrupted) || !nw_current()) return;
  nw_current()->interrupted = 1;
  nw_leave(nw_current(), NW_PAUSED);
  /* On return, the kernel restores the signal stack that is saved in `interrupted`. The fiber may
   * have been resumed in another thread, so save this thread's own there. */
  sigaltstack(NULL, &interrupted->uc_stack);
}

static void prepare_process(void) {
  struct sigaction alarm = {.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(NW_ALARM, &alarm, NULL);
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
  long overtime = fiber->machine->limits.alarm_nanoseconds;
  if (overtime && isfinite(seconds))
    nw_enter_with_alarms(fiber, seconds * 1e9 + overtime, overtime);
  else
    swapcontext(&fiber->outside, &fiber->inside);
}
