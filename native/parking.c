/* A heap that waits is nearly all image, so it can give up its pages and keep just the difference.
 *
 * It comes back at the same address with the same bytes, so nothing here need know what they mean.
 */
#include "bridge.h"

enum { BLOCK_BYTES = 128, BLOCK_HEAD = 1 + sizeof(int64_t) };

/* A fresh heap's bytes, as they would be at the address `base`. */
struct nw_pattern {
  char *data, *base;
  size_t size, pointer_count;
  uint32_t *pointers; /* their offsets; bytecode holds unaligned ones */
  nw_buffer changes;
};

/* Takes over a machine that has never run. To mistake a number for a pointer only wastes a block. */
nw_pattern *nw_make_pattern(nw_machine *fresh) {
  sexp_heap heap = sexp_context_heap(fresh->ctx);
  size_t size = (char *)heap->free_list->next - heap->data;
  nw_pattern *pattern = calloc(1, sizeof *pattern);
  if (!pattern || !(pattern->pointers = malloc(size / sizeof(sexp) * sizeof(uint32_t)))) abort();
  pattern->data = pattern->base = heap->data;
  pattern->size = size;
  for (size_t at = 0; at + sizeof(sexp) <= size; at++) {
    uintptr_t word;
    memcpy(&word, heap->data + at, sizeof word);
    if (word - (uintptr_t)heap->data >= size) continue;
    pattern->pointers[pattern->pointer_count++] = at;
    at += sizeof word - 1;
  }
  return pattern;
}

/* Moves the pattern to this heap's address, and gives the number of bytes for which it stands. */
static size_t aim(nw_pattern *pattern, sexp_heap heap) {
  uintptr_t word, distance = (uintptr_t)heap->data - (uintptr_t)pattern->base;
  char *data = pattern->data;
  for (uint32_t *at = pattern->pointers, *end = at + pattern->pointer_count; at < end; at++) {
    memcpy(&word, data + *at, sizeof word);
    word += distance;
    memcpy(data + *at, &word, sizeof word);
  }
  pattern->base = heap->data;
  return pattern->size < heap->size ? pattern->size : heap->size;
}

static void keep_changes(nw_pattern *pattern, size_t covered, char *from, char *to) {
  for (size_t size; from < to; from += size) {
    size = to - from < BLOCK_BYTES ? to - from : BLOCK_BYTES;
    size_t at = (uintptr_t)from - (uintptr_t)pattern->base;
    if (at > covered || size > covered - at || memcmp(from, pattern->data + at, size))
      nw_put(&pattern->changes, size, (intptr_t)from, from, size);
  }
}

/* Gives what nw_wake needs. Until then, nothing else may be done with the machine or its fibers. */
nw_buffer *nw_park(nw_machine *machine, nw_pattern *pattern) {
  machine->parked = sexp_context_heap(machine->ctx);
  size_t covered = aim(pattern, machine->parked);
  pattern->changes.size = 0;
  for (sexp_heap heap = machine->parked; heap; heap = heap->next) {
    char *from = heap->data;
    for (sexp_free_list hole = heap->free_list->next; hole; hole = hole->next) {
      keep_changes(pattern, covered, from, (char *)(hole + 1));
      from = (char *)hole + hole->size;
    }
    keep_changes(pattern, covered, from, heap->data + heap->size);
    nw_release_pages(heap->data, heap->size);
  }
  return &pattern->changes;
}

void nw_wake(nw_machine *machine, nw_pattern *pattern, const char *changes, size_t size) {
  size_t covered = aim(pattern, machine->parked);
  nw_claim_pages(machine->parked->data, covered);
  memcpy(machine->parked->data, pattern->data, covered);
  for (const char *end = changes + size; changes < end;) {
    size_t length = (unsigned char)*changes;
    int64_t address;
    memcpy(&address, changes + 1, sizeof address);
    memcpy((char *)(intptr_t)address, changes + BLOCK_HEAD, length);
    changes += BLOCK_HEAD + length;
  }
}
