/* What Python sees of the bridge. cffi reads this file too, so it has no preprocessor lines. */

typedef struct nw_machine nw_machine; /* one Scheme heap */
typedef struct nw_fiber nw_fiber;     /* one evaluation under way, on a C stack of its own */
typedef struct nw_pattern nw_pattern; /* an image's bytes, against which heaps are parked */
typedef struct { char *data; size_t size, capacity; } nw_buffer;

typedef struct {
  size_t stack_words, c_stack_bytes, message_bytes;
  int message_depth;
  long alarm_nanoseconds; /* overtime, under a second, after which a fiber is paused; 0 for none */
  int collect_every; /* allocations between forced collections, for soak tests; 0 for none */
} nw_limits;

/* Why nw_run returned. After the last four, the fiber cannot run again. */
enum { NW_MESSAGE, NW_PAUSED, NW_OUT_OF_MEMORY, NW_OUT_OF_STACK, NW_TOO_NESTED, NW_LOST };

nw_machine *nw_open(const char *image, size_t spare_bytes, const nw_limits *limits);
void nw_close(nw_machine *machine);
size_t nw_heap_size(nw_machine *machine);
void nw_shrink(nw_machine *machine);
nw_buffer *nw_names(nw_machine *machine, const char *only);

nw_pattern *nw_make_pattern(nw_machine *fresh);
nw_buffer *nw_park(nw_machine *machine, nw_pattern *pattern);
void nw_wake(nw_machine *machine, nw_pattern *pattern, const char *changes, size_t size);

nw_fiber *nw_spawn(nw_machine *machine, nw_fiber *parent, size_t heap_bytes);
int nw_run(nw_fiber *fiber, const char *input, size_t size, double seconds, int may_block);
int nw_interrupted(nw_fiber *fiber);
nw_buffer *nw_message(nw_fiber *fiber);
nw_buffer *nw_trace(nw_fiber *fiber);
void nw_drop(nw_fiber *fiber);

/* For the build alone. */
nw_machine *nw_boot(const char *modules, const char *scheme, const nw_limits *limits);
nw_buffer *nw_relocate(nw_machine *machine, const char *modules);
int nw_save(nw_machine *machine, const char *image);
