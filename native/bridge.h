/* Shared by the bridge's C files.
 *
 * Chibi's collector neither moves objects nor scans the C stack: a sexp that is held across an
 * allocation must be in a sexp_gc_var. A function named in the heap image is found again by
 * dlsym, so those are not static.
 */
#include <chibi/eval.h>
#include <chibi/gc_heap.h>
#include <chibi/bignum.h>
#include <signal.h>
#include <ucontext.h>

#include "api.h"

struct nw_machine {
  sexp ctx; /* its env is the strategies' environment, and its event is run-job */
  sexp_heap parked; /* its first segment, for when `ctx` cannot be read; see parking.c */
  nw_limits limits;
  nw_buffer report;
};

struct nw_fiber {
  nw_machine *machine;
  sexp ctx;
  sexp shared; /* what the fiber hands to its branches; on its VM stack while it waits */
  sexp newest_context; /* the last that it made since its last message; see memory.c */
  char *stack;
  size_t stack_size;
  size_t heap_bytes; /* the size to which it may grow the heap */
  ucontext_t inside, outside;
  const char *input;
  size_t input_size;
  nw_buffer message, trace;
  double pause_at, trace_at;
  unsigned allocations;
  int status, may_block;
  int interrupted; /* a signal ended its last run */
};

#define nw_entry(machine) sexp_context_event((machine)->ctx)
#define NW_PRIMITIVE(name, ...) sexp name(sexp ctx, sexp self, sexp_sint_t n, ##__VA_ARGS__)

/* Extra C stack beyond a fiber's limit. The limit is checked only at allocations, and Chibi's
 * collector and printer recurse without any. */
enum { NW_STACK_MARGIN = 8 << 20 };

enum { NW_GUARD_BYTES = 256 << 10 }; /* several pages, even where each is 64 KB */

enum { NW_ALARM = SIGURG };

/* linux.c */
typedef enum { NW_CHIBI, NW_LIBC } nw_library;
extern const char nw_chibi_folder[];
void *nw_original(const char *name);
char *nw_map_stack(size_t size);
void nw_release_pages(void *block, size_t size);
void nw_claim_pages(void *block, size_t size);
int nw_stopped_in(nw_library library, const ucontext_t *context);
char *nw_fault_address(const siginfo_t *fault, const ucontext_t *context);
void nw_enter_with_alarms(nw_fiber *fiber, long first, long interval);

/* signals.c */
void nw_enter(nw_fiber *fiber, double seconds);

/* memory.c */
void nw_free_segment(sexp_heap heap);

/* fiber.c */
nw_fiber *nw_current(void);
void nw_leave(nw_fiber *fiber, int status);
void nw_pause_if_due(nw_fiber *fiber, int before_slow_work);
NW_PRIMITIVE(nw_note_trace, sexp trace);
NW_PRIMITIVE(nw_tick, sexp thread);
NW_PRIMITIVE(nw_suspend, sexp message, sexp shared);

/* wire.c */
void nw_put(nw_buffer *out, char tag, int64_t number, const void *bytes, size_t size);
void nw_put_symbol(nw_buffer *out, sexp ctx, sexp symbol);
const char *nw_encode(nw_buffer *out, sexp ctx, sexp value, const nw_limits *limits);
sexp nw_decode(sexp ctx, const char *data, size_t size);

/* primitives.c */
int nw_put_trace(nw_buffer *out, sexp ctx, int at_tick);
void nw_define_primitives(sexp ctx, sexp env);
