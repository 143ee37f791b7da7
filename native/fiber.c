/* Evaluations that can be suspended, and the limits on them.
 *
 * Each fiber has a Chibi context and a C stack of its own. So a call to the host is a switch of
 * stacks, whatever the depth of the Scheme stack; a slow step can pause and go on in another
 * thread; and to stop a fiber is simply never to run it again. No Python frame is ever on these
 * stacks. One fiber of a machine runs at a time, and none while another is paused.
 */
#include "bridge.h"

#include <sys/mman.h>
#include <time.h>

static const double TRACE_INTERVAL = 0.001;

static __thread nw_fiber *running;

/* Not inlined: a fiber may change threads, and the address of `running` with it. */
__attribute__((noinline)) nw_fiber *nw_current(void) {
  __asm__ volatile("");
  return running;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

void nw_leave(nw_fiber *fiber, int status) {
  fiber->status = status;
  swapcontext(&fiber->inside, &fiber->outside);
}

void nw_pause_if_due(nw_fiber *fiber, int before_slow_work) {
  if ((before_slow_work && !fiber->may_block) || now() > fiber->pause_at)
    nw_leave(fiber, NW_PAUSED);
}

static void begin(void) {
  nw_fiber *fiber = nw_current();
  sexp ctx = fiber->ctx;
  sexp_gc_var1(args);
  sexp_gc_preserve1(ctx, args);
  args = nw_decode(ctx, fiber->input, fiber->input_size);
  args = sexp_list2(ctx, args, sexp_context_event(ctx));
  /* run-job ends by suspending, so it returns only if the VM gives up. */
  sexp result = sexp_apply(ctx, nw_entry(fiber->machine), args);
  nw_leave(fiber, result == sexp_global(ctx, SEXP_G_OOS_ERROR) ? NW_OUT_OF_STACK : NW_LOST);
}

nw_fiber *nw_spawn(nw_machine *machine, nw_fiber *parent, size_t heap_bytes) {
  size_t size = machine->limits.c_stack_bytes + NW_STACK_MARGIN;
  char *stack = nw_map_stack(size);
  if (!stack) return NULL;
  if (mprotect(stack, NW_GUARD_BYTES, PROT_NONE)) {
    munmap(stack, size);
    return NULL;
  }

  nw_fiber *fiber = calloc(1, sizeof *fiber);
  if (!fiber) abort();
  fiber->machine = machine;
  fiber->stack = stack;
  fiber->stack_size = size;
  fiber->heap_bytes = heap_bytes;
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
    fiber->trace_at = start + TRACE_INTERVAL;
  }
  fiber->pause_at = start + seconds;
  fiber->may_block = may_block;
  fiber->interrupted = 0;
  running = fiber;
  nw_enter(fiber, seconds);
  running = NULL;
  return fiber->status;
}

int nw_interrupted(nw_fiber *fiber) { return fiber->interrupted; }

nw_buffer *nw_message(nw_fiber *fiber) { return &fiber->message; }

static void note_trace(nw_fiber *fiber, int at_tick) {
  nw_buffer seen = {0};
  if (nw_put_trace(&seen, fiber->ctx, at_tick)) {
    free(fiber->trace.data);
    fiber->trace = seen;
  } else {
    free(seen.data);
  }
}

/* (%note-trace! trace): the place to report until a better one is seen. */
NW_PRIMITIVE(nw_note_trace, sexp trace) {
  nw_fiber *fiber = nw_current();
  nw_encode(&fiber->trace, ctx, trace, &fiber->machine->limits);
  return SEXP_VOID;
}

/* Where the fiber waits; or, if it stopped elsewhere, where it was last seen. */
nw_buffer *nw_trace(nw_fiber *fiber) {
  if (fiber->status == NW_MESSAGE || fiber->status == NW_OUT_OF_MEMORY) note_trace(fiber, 0);
  return &fiber->trace;
}

static void release_context(nw_fiber *fiber) {
  /* The collector may still reach these contexts, whose `saves` point into the C stack. */
  for (sexp ctx = fiber->ctx; ctx && sexp_contextp(ctx); ctx = sexp_context_child(ctx))
    sexp_context_saves(ctx) = NULL;
  sexp_context_top(fiber->ctx) = 0;
  sexp_release_object(fiber->machine->ctx, fiber->ctx);
}

void nw_drop(nw_fiber *fiber) {
  release_context(fiber);
  munmap(fiber->stack, fiber->stack_size);
  free(fiber->message.data);
  free(fiber->trace.data);
  free(fiber);
}

/* (%suspend message shared): send the message to Python, and return its answer. */
NW_PRIMITIVE(nw_suspend, sexp message, sexp shared) {
  nw_fiber *fiber = nw_current();
  const char *problem = !fiber || ctx != fiber->ctx
                            ? "a macro cannot call a primitive while it expands"
                            : nw_encode(&fiber->message, ctx, message, &fiber->machine->limits);
  if (problem) return sexp_user_exception(ctx, SEXP_FALSE, problem, SEXP_NULL);
  fiber->shared = shared;
  fiber->newest_context = NULL; /* another fiber may now collect it */
  nw_leave(fiber, NW_MESSAGE);
  return nw_decode(ctx, fiber->input, fiber->input_size);
}

/* Stands in for the green-thread scheduler, which the VM calls every 500 instructions. */
NW_PRIMITIVE(nw_tick, sexp thread) {
  nw_fiber *fiber = nw_current();
  if (!fiber) return ctx;
  double time = now();
  int overflow = (size_t)sexp_context_top(ctx) > fiber->machine->limits.stack_words;
  if (ctx == fiber->ctx && (overflow || time > fiber->trace_at)) {
    note_trace(fiber, 1);
    fiber->trace_at = time + TRACE_INTERVAL;
  }
  if (overflow) nw_leave(fiber, ctx == fiber->ctx ? NW_OUT_OF_STACK : NW_TOO_NESTED);
  if (time > fiber->pause_at) nw_leave(fiber, NW_PAUSED);
  return ctx;
}
