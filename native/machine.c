/* A Scheme heap: made once by the build, saved as an image, and opened for each interpreter. */
#include "bridge.h"

static nw_machine *new_machine(sexp ctx, const nw_limits *limits) {
  nw_machine *machine = calloc(1, sizeof *machine);
  if (!machine) abort();
  machine->ctx = ctx;
  machine->limits = *limits;
  return machine;
}

nw_machine *nw_open(const char *image, size_t spare_bytes, const nw_limits *limits) {
  sexp_scheme_init();
  sexp ctx = sexp_load_image(image, 0, spare_bytes, 0);
  return ctx && sexp_contextp(ctx) ? new_machine(ctx, limits) : NULL;
}

/* No finalizer needs to run: Scheme has no files here, and native modules stay loaded. */
void nw_close(nw_machine *machine) {
  for (sexp_heap heap = sexp_context_heap(machine->ctx), next; heap; heap = next) {
    next = heap->next;
    nw_free_segment(heap);
  }
  free(machine->report.data);
  free(machine);
}

static int put_names(nw_buffer *out, sexp ctx, sexp cells, const char *only) {
  int count = 0;
  for (; cells && sexp_pairp(cells); cells = sexp_env_next_cell(cells)) {
    if (!sexp_symbolp(sexp_car(cells)) || sexp_cdr(cells) == SEXP_UNDEF) continue;
    size_t before = out->size, text = before + 1 + sizeof(int64_t);
    nw_put_symbol(out, ctx, sexp_car(cells));
    size_t size = out->size - text;
    if (only && (size != strlen(only) || memcmp(out->data + text, only, size)))
      out->size = before;
    else
      count++;
  }
  return count;
}

/* The names that strategies can use, or those among them that equal `only`. */
nw_buffer *nw_names(nw_machine *machine, const char *only) {
  nw_buffer *out = &machine->report;
  sexp ctx = machine->ctx;
  int count = 0;
  out->size = 0;
  for (sexp env = sexp_context_env(ctx); env && sexp_envp(env); env = sexp_env_parent(env))
    count += put_names(out, ctx, sexp_env_bindings(env), only) +
             put_names(out, ctx, sexp_env_renames(env), only);
  nw_put(out, 'l', count, NULL, 0);
  return out;
}

static void walk_heap(sexp ctx, sexp (*visit)(sexp, sexp, void *), void *data) {
  sexp_gc(ctx, NULL);
  sexp_gc_heap_walk(ctx, sexp_context_heap(ctx), sexp_context_types(ctx),
                    sexp_context_num_types(ctx), data, NULL, NULL, visit);
}

/* Built-in code forgets its source. That keeps it out of traces, and shrinks the image. */
static sexp forget_source(sexp ctx, sexp x, void *unused) {
  if (sexp_bytecodep(x)) {
    sexp_bytecode_source(x) = SEXP_FALSE;
  } else if (sexp_macrop(x)) {
    sexp_macro_source(x) = SEXP_FALSE;
  } else if (sexp_pairp(x)) {
    sexp source = sexp_pair_source(x); /* in an environment, this field links the cells */
    if (source && sexp_pairp(source) && sexp_stringp(sexp_car(source)))
      sexp_pair_source(x) = SEXP_FALSE;
  }
  return SEXP_TRUE;
}

static int failed(sexp ctx, sexp result) {
  if (!sexp_exceptionp(result)) return 0;
  sexp_gc_var2(error, port);
  sexp_gc_preserve2(ctx, error, port);
  error = result;
  port = sexp_make_output_port(ctx, stderr, SEXP_FALSE);
  sexp_port_no_closep(port) = 1;
  sexp_print_exception(ctx, error, port);
  sexp_gc_release2(ctx);
  return 1;
}

nw_machine *nw_boot(const char *modules, const char *scheme, const nw_limits *limits) {
  sexp_scheme_init();
  sexp ctx = sexp_make_eval_context(NULL, NULL, NULL, 32 << 20, 0);
  sexp_gc_var1(x);
  sexp_gc_preserve1(ctx, x);
  /* The default path has the working directory in it. */
  sexp_global(ctx, SEXP_G_MODULE_PATH) = SEXP_NULL;
  sexp_add_module_directory(ctx, x = sexp_c_string(ctx, scheme, -1), SEXP_TRUE);
  sexp_add_module_directory(ctx, x = sexp_c_string(ctx, modules, -1), SEXP_TRUE);
  nw_define_primitives(ctx, sexp_context_env(ctx));
  if (failed(ctx, sexp_load_standard_env(ctx, NULL, SEXP_SEVEN))) return NULL;
  if (failed(ctx, sexp_load_module_file(ctx, "runtime/boot.scm", sexp_context_env(ctx))))
    return NULL;

  nw_machine *machine = new_machine(ctx, limits);
  sexp env = sexp_context_env(ctx);
  nw_entry(machine) = sexp_env_ref(ctx, env, sexp_intern(ctx, "run-job", -1), SEXP_FALSE);
  sexp_context_env(ctx) = sexp_env_ref(ctx, env, sexp_intern(ctx, "top-level", -1), SEXP_FALSE);
  sexp_global(ctx, SEXP_G_META_ENV) = SEXP_FALSE;
  sexp_global(ctx, SEXP_G_MODULE_PATH) = SEXP_NULL;
  sexp_global(ctx, SEXP_G_THREADS_SCHEDULER) =
      sexp_make_foreign(ctx, "nw_tick", 1, 0, "nw_tick", (sexp_proc1)nw_tick, NULL);
  sexp_gc_release1(ctx);
  walk_heap(ctx, forget_source, NULL);
  return machine;
}

enum { MAX_NATIVE_MODULES = 64 };

static sexp collect_module(sexp ctx, sexp x, void *data) {
  sexp **next = data;
  if (sexp_dlp(x)) *(*next)++ = x;
  return SEXP_TRUE;
}

/* An image names native modules by path. Make each path relative to Chibi's library, and list
 * them. */
nw_buffer *nw_relocate(nw_machine *machine, const char *modules) {
  sexp ctx = machine->ctx, found[MAX_NATIVE_MODULES], *end = found;
  walk_heap(ctx, collect_module, &end);
  machine->report.size = 0;
  for (sexp *module = found; module < end; module++) {
    const char *name = sexp_string_data(sexp_dl_file(*module)) + strlen(modules) + 1;
    char path[256];
    snprintf(path, sizeof path, "%s/modules/%s", nw_chibi_folder, name);
    nw_put(&machine->report, 's', strlen(name), name, strlen(name));
    sexp_dl_file(*module) = sexp_c_string(ctx, path, -1);
  }
  nw_put(&machine->report, 'l', end - found, NULL, 0);
  return &machine->report;
}

enum { PLACE_SLOTS = 1 << 14 };

/* A procedure's source is a vector of (offset file . line), most of which repeat a line. Each
 * interpreter holds a copy of the image, so keep one pair for each line and each run of it. */
static sexp share_places(sexp ctx, sexp x, void *data) {
  sexp *seen = data, places = sexp_bytecodep(x) ? sexp_bytecode_source(x) : NULL;
  if (!places || !sexp_vectorp(places)) return SEXP_TRUE;
  sexp *entries = sexp_vector_data(places);
  for (size_t i = 0; i < sexp_vector_length(places); i++) {
    sexp place = sexp_cdr(entries[i]);
    if (place && sexp_pairp(place)) {
      uintptr_t hash = (uintptr_t)sexp_car(place) + (uintptr_t)sexp_cdr(place) / 2;
      sexp *slot = &seen[hash % PLACE_SLOTS];
      if (!*slot || sexp_car(*slot) != sexp_car(place) || sexp_cdr(*slot) != sexp_cdr(place))
        *slot = place;
      sexp_cdr(entries[i]) = *slot;
    }
    if (i && sexp_cdr(entries[i]) == sexp_cdr(entries[i - 1])) entries[i] = entries[i - 1];
  }
  return SEXP_TRUE;
}

int nw_save(nw_machine *machine, const char *image) {
  walk_heap(machine->ctx, share_places, (sexp[PLACE_SLOTS]){0});
  return sexp_save_image(machine->ctx, image) == SEXP_TRUE;
}
