/* Replacements for parts of Chibi's allocator; see nw_original. Chibi's C code never calls nw_tick,
 * so these are where it can be paused or refused. Outside a fiber they change nothing.
 */
#include "bridge.h"

enum {
  SLOW_HEAP = 12 << 20, /* to collect more than this takes too long for the event loop */
  SLOW_ALLOCATION = 4 << 20,
  ALLOCATIONS_PER_CHECK = 256,
  SMALL_HOLE = SEXP_PORT_BUFFER_SIZE + 256, /* each string port takes such a buffer */
};

static void *(*chibi_alloc)(sexp, size_t);
static sexp (*chibi_gc)(sexp, size_t *);
static int (*chibi_grow_heap)(sexp, size_t, size_t);

static __attribute__((constructor)) void find_chibi(void) {
  chibi_alloc = nw_original("sexp_alloc");
  chibi_gc = nw_original("sexp_gc");
  chibi_grow_heap = nw_original("sexp_grow_heap");
}

size_t nw_heap_size(nw_machine *machine) {
  size_t size = 0;
  for (sexp_heap heap = sexp_context_heap(machine->ctx); heap; heap = heap->next)
    size += heap->size;
  return size;
}

/* Chibi takes the first hole that fits, and would pass the same small ones again and again, in
 * quadratic time. Turn those that it is about to pass into garbage, until the next collection. */
static void skip_small_holes(sexp ctx, size_t size) {
  for (sexp_heap heap = sexp_context_heap(ctx); heap; heap = heap->next) {
    for (sexp_free_list before = heap->free_list, hole; (hole = before->next);) {
      size_t room = hole->size;
      if (room >= size) return;
      if (room > SMALL_HOLE) {
        before = hole;
        continue;
      }
      before->next = hole->next;
      sexp filler = memset(hole, 0, sizeof *hole);
      sexp_pointer_tag(filler) = SEXP_BYTES;
      sexp_bytes_length(filler) = room - sexp_sizeof(bytes) - 1;
    }
  }
}

/* Chibi's compiler makes a context for each lambda, and allocates twice more before anything refers
 * to it. A collection just then would free it, so the newest context always counts as in use. */
static void collect(nw_fiber *fiber, sexp ctx) {
  sexp_gc_var1(newest);
  sexp_gc_preserve1(ctx, newest);
  newest = fiber->newest_context;
  /* Chibi's own would also walk the whole heap for finalizers, and nothing here needs one. */
  sexp_mark(ctx, ctx);
  sexp_sweep(ctx, NULL);
  sexp_gc_release1(ctx);
}

void *sexp_alloc(sexp ctx, size_t size) {
  nw_fiber *fiber = nw_current();
  if (fiber) {
    const nw_limits *limits = &fiber->machine->limits;
    if ((char *)__builtin_frame_address(0) < fiber->stack + NW_STACK_MARGIN)
      nw_leave(fiber, NW_TOO_NESTED);
    if (size > fiber->heap_bytes) nw_leave(fiber, NW_OUT_OF_MEMORY);
    if (++fiber->allocations % ALLOCATIONS_PER_CHECK == 0 || size > SLOW_ALLOCATION)
      nw_pause_if_due(fiber, size > SLOW_ALLOCATION);
    if (limits->collect_every && fiber->allocations % limits->collect_every == 0)
      collect(fiber, ctx);
    skip_small_holes(ctx, size);
    if (size == sexp_sizeof(context)) return fiber->newest_context = chibi_alloc(ctx, size);
  }
  return chibi_alloc(ctx, size);
}

sexp sexp_gc(sexp ctx, size_t *freed) {
  nw_fiber *fiber = nw_current();
  if (!fiber) return chibi_gc(ctx, freed);
  nw_pause_if_due(fiber, nw_heap_size(fiber->machine) > SLOW_HEAP);
  collect(fiber, ctx);
  /* These two figures decide whether the heap grows, and small holes are of little use. */
  size_t usable = 0, largest = 0;
  for (sexp_heap heap = sexp_context_heap(ctx); heap; heap = heap->next)
    for (sexp_free_list hole = heap->free_list->next; hole; hole = hole->next) {
      if (hole->size > SMALL_HOLE) usable += hole->size;
      if (hole->size > largest) largest = hole->size;
    }
  if (freed) *freed = usable;
  return sexp_make_fixnum(largest);
}

/* Chibi would add twice its last segment. Half of the whole keeps a small heap small. */
int sexp_grow_heap(sexp ctx, size_t size, size_t chunk) {
  nw_fiber *fiber = nw_current();
  if (!fiber) return chibi_grow_heap(ctx, size, chunk);
  sexp_heap last = sexp_context_heap(ctx);
  while (last->next) last = last->next;
  size_t total = nw_heap_size(fiber->machine), more = sexp_heap_align(size + total / 2);
  if (total + more > fiber->heap_bytes || !(last->next = sexp_make_heap(more, 0, 0)))
    nw_leave(fiber, NW_OUT_OF_MEMORY);
  return 1;
}

/* malloc may keep a freed block, so its pages are given back first. */
void nw_free_segment(sexp_heap heap) {
  nw_release_pages(heap->data, heap->size);
  sexp_free_heap(heap);
}

/* Collect, and give back each added segment that is then empty. No fiber may be paused. */
void nw_shrink(nw_machine *machine) {
  chibi_gc(machine->ctx, NULL);
  for (sexp_heap before = sexp_context_heap(machine->ctx), heap; (heap = before->next);) {
    sexp_free_list hole = heap->free_list->next;
    if (hole && (sexp)hole == sexp_heap_first_block(heap) &&
        (char *)hole + hole->size >= (char *)sexp_heap_end(heap)) {
      before->next = heap->next;
      nw_free_segment(heap);
    } else {
      before = heap;
    }
  }
}
