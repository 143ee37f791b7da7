/* Evaluations that can be suspended, and the limits on them.
 *
 * Each fiber has a Chibi context and a C stack of its own. So a call to the host is a switch of
 * stacks, whatever the depth of the Scheme stack; a slow step can pause and go on in another
 * thread; and to stop a fiber is simply never to run it again. No Python frame is ever on these
 * stacks. One fiber of a machine runs at a time, and none while another is paused.
 */
#include "bridge.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

enum {
  STACK_MARGIN = 8 << 20,   /* for C recursion that Chibi bounds by itself */
  GUARD_BYTES = 64 << 10,
  SLOW_HEAP = 12 << 20,     /* to collect more than this takes too long for the event loop */
  SLOW_ALLOCATION = 4 << 20,
  ALLOCATIONS_PER_LOOK = 256,
};
static const double TRACE_INTERVAL = 0.001;

static __thread nw_fiber *running;

/* Not inlined: a fiber may change threads, and the address of `running` with it. */
static __attribute__((noinline)) nw_fiber *current(void) {
  __asm__ volatile("");
  return running;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void leave(nw_fiber *fiber, int status) {
  fiber->status = status;
  swapcontext(&fiber->inside, &fiber->outside);
}

/* Chibi's reader recurses without a bound, and Chibi is not memory-safe. A fault inside a fiber
 * ends that fiber; any other goes to whatever handled it before. */
static struct sigaction outer_fault_action;

static void on_fault(int signal, siginfo_t *fault, void *unused) {
  nw_fiber *fiber = current();
  if (!fiber) {
    sigaction(signal, &outer_fault_action, NULL);
    raise(signal);
    return;
  }
  int overflow = (size_t)((char *)fault->si_addr - fiber->stack) < GUARD_BYTES;
  fiber->status = overflow ? NW_TOO_NESTED : NW_LOST;
  setcontext(&fiber->outside);
}

static void prepare_for_faults(void) {
  static __thread char spare_stack[64 << 10];
  static __thread int thread_is_ready;
  static int process_is_ready;
  if (thread_is_ready) return;
  thread_is_ready = 1;
  stack_t present;
  sigaltstack(NULL, &present);
  if (present.ss_flags & SS_DISABLE)
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  if (!__atomic_exchange_n(&process_is_ready, 1, __ATOMIC_SEQ_CST))
    sigaction(SIGSEGV, &action, &outer_fault_action);
}

static void begin(void) {
  nw_fiber *fiber = current();
  sexp ctx = fiber->ctx;
  sexp_gc_var1(args);
  sexp_gc_preserve1(ctx, args);
  args = nw_decode(ctx, fiber->input, fiber->input_size);
  args = sexp_list2(ctx, args, sexp_context_event(ctx));
  /* run-job ends by suspending, so it returns only if the VM gives up. */
  sexp result = sexp_apply(ctx, nw_entry(fiber->machine), args);
  leave(fiber, result == sexp_global(ctx, SEXP_G_OOS_ERROR) ? NW_OUT_OF_STACK : NW_LOST);
}

nw_fiber *nw_spawn(nw_machine *machine, nw_fiber *parent) {
  size_t size = machine->limits.c_stack_bytes + STACK_MARGIN;
  char *stack = mmap(NULL, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return NULL;
  mprotect(stack, GUARD_BYTES, PROT_NONE);
  madvise(stack, size, MADV_NOHUGEPAGE);

  nw_fiber *fiber = calloc(1, sizeof *fiber);
  if (!fiber) abort();
  fiber->machine = machine;
  fiber->stack = stack;
  fiber->stack_size = size;
  fiber->status = NW_PAUSED;
  getcontext(&fiber->inside);
  fiber->inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  makecontext(&fiber->inside, begin, 0);

  sexp root = machine->ctx;
  sexp_gc_var1(ctx);
  sexp_gc_preserve1(root, ctx);
  fiber->ctx = ctx = sexp_make_eval_context(root, NULL, sexp_context_env(root), 0, 0);
  sexp_context_event(ctx) = parent ? parent->shared : SEXP_FALSE;
  sexp_preserve_object(root, ctx);
  sexp_gc_release1(root);
  return fiber;
}

/* Runs until the fiber has a message, or for about `seconds`. Unless `may_block`, it also pauses
 * before work that is slow and cannot be split. `input` must stay alive until the next message. */
int nw_run(nw_fiber *fiber, const char *input, size_t size, double seconds, int may_block) {
  double start = now();
  if (input) {
    fiber->input = input;
    fiber->input_size = size;
    fiber->trace.size = 0;
    fiber->trace_at = start;
  }
  fiber->pause_at = start + seconds;
  fiber->may_block = may_block;
  prepare_for_faults();
  running = fiber;
  swapcontext(&fiber->outside, &fiber->inside);
  running = NULL;
  return fiber->status;
}

nw_buffer *nw_message(nw_fiber *fiber) { return &fiber->message; }

/* Where the fiber waits; or, if it stopped elsewhere, where it was last seen. */
nw_buffer *nw_trace(nw_fiber *fiber) {
  if (fiber->status == NW_MESSAGE) nw_put_trace(&fiber->trace, fiber->ctx, 0);
  return &fiber->trace;
}

void nw_drop(nw_fiber *fiber) {
  /* The context may outlive the C stack that its saved variables are on. */
  for (sexp ctx = fiber->ctx; ctx && sexp_contextp(ctx); ctx = sexp_context_child(ctx))
    sexp_context_saves(ctx) = NULL;
  sexp_context_top(fiber->ctx) = 0;
  sexp_release_object(fiber->machine->ctx, fiber->ctx);
  munmap(fiber->stack, fiber->stack_size);
  free(fiber->message.data);
  free(fiber->trace.data);
  free(fiber);
}

/* (%suspend message shared): send the message to Python, and return its answer. */
NW_PRIMITIVE(nw_suspend, sexp message, sexp shared) {
  nw_fiber *fiber = current();
  const char *problem = !fiber || ctx != fiber->ctx
                            ? "a macro cannot call a primitive while it expands"
                            : nw_encode(&fiber->message, ctx, message, &fiber->machine->limits);
  if (problem) return sexp_user_exception(ctx, SEXP_FALSE, problem, SEXP_NULL);
  fiber->shared = shared;
  leave(fiber, NW_MESSAGE);
  return nw_decode(ctx, fiber->input, fiber->input_size);
}

/* Stands in for the green-thread scheduler, which the VM calls every 500 instructions. */
NW_PRIMITIVE(nw_tick, sexp thread) {
  nw_fiber *fiber = current();
  if (!fiber) return ctx;
  double time = now();
  int overflow = (size_t)sexp_context_top(ctx) > fiber->machine->limits.stack_words;
  if (ctx == fiber->ctx && (overflow || time > fiber->trace_at)) {
    nw_put_trace(&fiber->trace, ctx, 1);
    fiber->trace_at = time + TRACE_INTERVAL;
  }
  if (overflow) leave(fiber, ctx == fiber->ctx ? NW_OUT_OF_STACK : NW_TOO_NESTED);
  if (time > fiber->pause_at) leave(fiber, NW_PAUSED);
  return ctx;
}

/* Chibi calls the functions below through its PLT, and this module comes first in the lookup
 * order. They are the places where its C code, which never ticks, can be paused or refused. */

static void *(*chibi_alloc)(sexp, size_t);
static sexp (*chibi_gc)(sexp, size_t *);
static int (*chibi_grow_heap)(sexp, size_t, size_t);

static __attribute__((constructor)) void find_chibi(void) {
  chibi_alloc = dlsym(RTLD_NEXT, "sexp_alloc");
  chibi_gc = dlsym(RTLD_NEXT, "sexp_gc");
  chibi_grow_heap = dlsym(RTLD_NEXT, "sexp_grow_heap");
}

void *sexp_alloc(sexp ctx, size_t size) {
  nw_fiber *fiber = current();
  if (fiber) {
    if ((char *)__builtin_frame_address(0) < fiber->stack + STACK_MARGIN)
      leave(fiber, NW_TOO_NESTED);
    if (++fiber->allocations % ALLOCATIONS_PER_LOOK == 0 && now() > fiber->pause_at)
      leave(fiber, NW_PAUSED);
    const nw_limits *limits = &fiber->machine->limits;
    if (size > limits->heap_bytes) leave(fiber, NW_OUT_OF_MEMORY);
    if (size > SLOW_ALLOCATION && !fiber->may_block) leave(fiber, NW_PAUSED);
    if (limits->collect_every && fiber->allocations % limits->collect_every == 0)
      chibi_gc(ctx, NULL);
  }
  return chibi_alloc(ctx, size);
}

sexp sexp_gc(sexp ctx, size_t *freed) {
  nw_fiber *fiber = current();
  if (fiber && (now() > fiber->pause_at ||
                (!fiber->may_block && nw_heap_size(fiber->machine) > SLOW_HEAP)))
    leave(fiber, NW_PAUSED);
  return chibi_gc(ctx, freed);
}

int sexp_grow_heap(sexp ctx, size_t size, size_t chunk) {
  nw_fiber *fiber = current();
  if (!fiber) return chibi_grow_heap(ctx, size, chunk);
  sexp_heap last = sexp_context_heap(ctx);
  while (last->next) last = last->next;
  /* Chibi would add twice its last segment. Half of the whole keeps a small heap small. */
  size_t total = nw_heap_size(fiber->machine);
  size_t more = sexp_heap_align(size + total / 2);
  if (total + more > fiber->machine->limits.heap_bytes ||
      !(last->next = sexp_make_heap(more, 0, 0)))
    leave(fiber, NW_OUT_OF_MEMORY);
  return 1;
}
