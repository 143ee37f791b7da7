/* The few procedures that scheme/runtime/ cannot write in Scheme. Their callers check types. */
#include "bridge.h"

enum { TRACE_FRAMES = 40, TRACE_SEARCH = 2000 };

static int is_place(sexp x) {
  return x && sexp_pairp(x) && sexp_stringp(sexp_car(x)) && sexp_fixnump(sexp_cdr(x));
}

/* The (file . line) of the instruction before `offset`. Built-in procedures have none. */
static sexp place_of(sexp procedure, sexp_sint_t offset) {
  sexp places = sexp_procedure_source(procedure);
  if (!places || !sexp_vectorp(places)) return places;
  sexp place = SEXP_FALSE;
  for (size_t i = 0; i < sexp_vector_length(places); i++) {
    sexp entry = sexp_vector_data(places)[i];
    if (i && sexp_unbox_fixnum(sexp_car(entry)) >= offset) break;
    place = sexp_cdr(entry);
  }
  return place;
}

static void put_name(nw_buffer *out, sexp ctx, sexp procedure) {
  sexp name = procedure ? sexp_bytecode_name(sexp_procedure_code(procedure)) : NULL;
  while (name && sexp_synclop(name)) name = sexp_synclo_expr(name);
  if (name && sexp_symbolp(name))
    nw_put_symbol(out, ctx, name);
  else
    nw_put(out, 's', 0, NULL, 0);
}

/* Writes (built-in (name file line) ...), innermost first, without touching the heap.
 * `built-in` names what the innermost of those frames was calling. Returns their count. */
int nw_put_trace(nw_buffer *out, sexp ctx, int at_tick) {
  sexp *stack = sexp_stack_data(sexp_context_stack(ctx));
  sexp procedure = NULL, built_in = NULL;
  sexp_sint_t frame = sexp_context_last_fp(ctx), top = sexp_context_top(ctx);
  sexp_sint_t offset = 0, count = 0;
  if (at_tick) {
    procedure = sexp_context_proc(ctx);
    offset = sexp_context_ip(ctx) - sexp_bytecode_data(sexp_procedure_code(procedure));
  }
  out->size = 0;
  for (int left = TRACE_SEARCH; left-- && count < TRACE_FRAMES;) {
    /* Below this procedure is a C frame, whose link is not a Scheme frame. */
    if (procedure == sexp_global(ctx, SEXP_G_FINAL_RESUMER)) break;
    sexp place = procedure ? place_of(procedure, offset) : SEXP_FALSE;
    if (is_place(place)) {
      size_t size = sexp_string_size(sexp_car(place));
      if (!count++) put_name(out, ctx, built_in);
      put_name(out, ctx, procedure);
      nw_put(out, 's', size, sexp_string_data(sexp_car(place)), size);
      nw_put(out, 'i', sexp_unbox_fixnum(sexp_cdr(place)), NULL, 0);
      nw_put(out, 'l', 3, NULL, 0);
    } else {
      built_in = procedure;
    }
    /* The VM records its frame only now and then, so this one may be gone. */
    if (frame < 0 || frame + 3 >= top || !stack[frame + 2] || !sexp_procedurep(stack[frame + 2]) ||
        !sexp_fixnump(stack[frame + 3]))
      break;
    procedure = stack[frame + 2];
    offset = sexp_unbox_fixnum(stack[frame + 1]);
    frame = sexp_unbox_fixnum(stack[frame + 3]);
  }
  nw_put(out, 'l', count ? count + 1 : 0, NULL, 0);
  return count;
}

/* (%trace) */
NW_PRIMITIVE(nw_current_trace) {
  nw_buffer trace = {0};
  nw_put_trace(&trace, ctx, 0);
  sexp result = nw_decode(ctx, trace.data, trace.size);
  free(trace.data);
  return result;
}

/* (%analyze form env): the form's syntax tree. No handler runs inside a macro, since to escape
 * from there would leave the compiler's C frames behind; the error is raised from here. */
NW_PRIMITIVE(nw_analyze, sexp form, sexp env) {
  sexp_gc_var2(compiler, outer);
  sexp_gc_preserve2(ctx, compiler, outer);
  compiler = sexp_make_eval_context(ctx, NULL, env, 0, 0);
  sexp_context_params(compiler) = SEXP_NULL;
  outer = sexp_context_child(ctx);
  sexp_context_child(ctx) = compiler;
  sexp tree = sexp_analyze(compiler, form);
  sexp_context_child(ctx) = outer;
  sexp_gc_release2(ctx);
  return tree;
}

static sexp (*chibi_apply)(sexp, sexp, sexp);
static sexp (*chibi_identifier_eq)(sexp, sexp, sexp_sint_t, sexp, sexp, sexp, sexp);

static __attribute__((constructor)) void find_chibi(void) {
  chibi_apply = nw_original("sexp_apply");
  chibi_identifier_eq = nw_original("sexp_identifier_eq_op");
}

/* Replaces Chibi's, by which a macro knows its literals, such as `not` in a pattern of `match`.
 * Chibi's wants one cell, but the runtime gives each environment its own copy of a standard name.
 * So two global cells with the same name and the same value count as one. */
NW_PRIMITIVE(sexp_identifier_eq_op, sexp env_a, sexp a, sexp env_b, sexp b) {
  sexp same = chibi_identifier_eq(ctx, self, n, env_a, a, env_b, b);
  if (same != SEXP_FALSE || !sexp_idp(a) || !sexp_idp(b)) return same;
  sexp cell_a = sexp_env_cell(ctx, env_a, a, 0), cell_b = sexp_env_cell(ctx, env_b, b, 0);
  return sexp_make_boolean(cell_a && cell_b && sexp_car(cell_a) == sexp_car(cell_b) &&
                           sexp_cdr(cell_a) == sexp_cdr(cell_b));
}

/* Replaces Chibi's, which the compiler calls to expand a macro. An error that has no line gets
 * that of the macro's use. */
sexp sexp_apply(sexp ctx, sexp procedure, sexp args) {
  sexp_gc_var1(form);
  sexp_gc_preserve1(ctx, form);
  form = sexp_pairp(args) ? sexp_car(args) : SEXP_FALSE;
  sexp result = chibi_apply(ctx, procedure, args);
  if (sexp_exceptionp(result) && !is_place(sexp_exception_source(result)) && sexp_pairp(form) &&
      is_place(sexp_pair_source(form)))
    sexp_exception_source(result) = sexp_pair_source(form);
  sexp_gc_release1(ctx);
  return result;
}

/* (%open-source text name): a port whose forms remember their file and line. */
NW_PRIMITIVE(nw_open_source, sexp text, sexp name) {
  sexp port = sexp_open_input_string(ctx, text);
  sexp_port_name(port) = name;
  sexp_port_line(port) = 1;
  sexp_port_sourcep(port) = 1;
  return port;
}

/* (%source node): the (file . line) of a syntax tree's node, a procedure or an error, or #f.
 * Chibi's own accessors can give a null pointer. */
NW_PRIMITIVE(nw_source, sexp node) {
  sexp source = sexp_pairp(node)        ? sexp_pair_source(node)
                : sexp_lambdap(node)    ? sexp_lambda_source(node)
                : sexp_cndp(node)       ? sexp_cnd_source(node)
                : sexp_setp(node)       ? sexp_set_source(node)
                : sexp_procedurep(node) ? place_of(node, 0)
                : sexp_exceptionp(node) ? sexp_exception_source(node)
                                        : NULL;
  return is_place(source) ? source : SEXP_FALSE;
}

/* (%error-trace error): what the runtime recorded, or #f. Chibi's own traces start with a pair. */
NW_PRIMITIVE(nw_error_trace, sexp error) {
  sexp trace = sexp_exception_stack_trace(error);
  return trace && sexp_pairp(trace) && !sexp_pairp(sexp_car(trace)) ? trace : SEXP_FALSE;
}

/* (%error-trace-set! error trace), even if the compiler has made the error immutable. */
NW_PRIMITIVE(nw_set_error_trace, sexp error, sexp trace) {
  sexp_exception_stack_trace(error) = trace;
  return SEXP_VOID;
}

/* Replaces Chibi's, whose warnings would pile up in a port that nobody reads. */
void sexp_warn(sexp ctx, const char *message, sexp about) {}

/* (%bound? cell) */
NW_PRIMITIVE(nw_is_bound, sexp cell) { return sexp_make_boolean(sexp_cdr(cell) != SEXP_UNDEF); }

/* (%string-compare a b): unlike Chibi's own, it reads past a NUL. */
NW_PRIMITIVE(nw_string_compare, sexp a, sexp b) {
  sexp_assert_type(ctx, sexp_stringp, SEXP_STRING, a);
  sexp_assert_type(ctx, sexp_stringp, SEXP_STRING, b);
  sexp_sint_t size_a = sexp_string_size(a), size_b = sexp_string_size(b);
  int order = memcmp(sexp_string_data(a), sexp_string_data(b), size_a < size_b ? size_a : size_b);
  return sexp_make_fixnum(order ? order : size_a - size_b);
}

/* (%string-search text part from): a byte offset, or #f. */
NW_PRIMITIVE(nw_string_search, sexp text, sexp part, sexp from) {
  const char *data = sexp_string_data(text);
  sexp_sint_t start = sexp_unbox_fixnum(from);
  const char *found = memmem(data + start, sexp_string_size(text) - start, sexp_string_data(part),
                             sexp_string_size(part));
  return found ? sexp_make_fixnum(found - data) : SEXP_FALSE;
}

/* (%string-slice text from to), by byte offsets. */
NW_PRIMITIVE(nw_string_slice, sexp text, sexp from, sexp to) {
  sexp_sint_t start = sexp_unbox_fixnum(from);
  return sexp_c_string(ctx, sexp_string_data(text) + start, sexp_unbox_fixnum(to) - start);
}

void nw_define_primitives(sexp ctx, sexp env) {
  sexp_define_foreign(ctx, env, "%suspend", 2, nw_suspend);
  sexp_define_foreign(ctx, env, "%trace", 0, nw_current_trace);
  sexp_define_foreign(ctx, env, "%note-trace!", 1, nw_note_trace);
  sexp_define_foreign(ctx, env, "%analyze", 2, nw_analyze);
  sexp_define_foreign(ctx, env, "%open-source", 2, nw_open_source);
  sexp_define_foreign(ctx, env, "%source", 1, nw_source);
  sexp_define_foreign(ctx, env, "%error-trace", 1, nw_error_trace);
  sexp_define_foreign(ctx, env, "%error-trace-set!", 2, nw_set_error_trace);
  sexp_define_foreign(ctx, env, "%bound?", 1, nw_is_bound);
  sexp_define_foreign(ctx, env, "%string-compare", 2, nw_string_compare);
  sexp_define_foreign(ctx, env, "%string-search", 3, nw_string_search);
  sexp_define_foreign(ctx, env, "%string-slice", 3, nw_string_slice);
}
