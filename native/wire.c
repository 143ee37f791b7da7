/* Values as bytes; nodwyn/interpreter/wire.py is the other end, and describes the format. */
#include "bridge.h"

enum { HEADER = 1 + sizeof(int64_t), SLOW_MESSAGE = 1 << 20 };

void nw_put(nw_buffer *out, char tag, int64_t number, const void *bytes, size_t size) {
  size_t needed = out->size + HEADER + size;
  if (needed > out->capacity) {
    out->capacity = 2 * needed;
    if (!(out->data = realloc(out->data, out->capacity))) abort();
  }
  char *at = out->data + out->size;
  at[0] = tag;
  memcpy(at + 1, &number, sizeof number);
  if (size) memcpy(at + HEADER, bytes, size);
  out->size = needed;
}

static void put_bytes(nw_buffer *out, char tag, const char *bytes, size_t size) {
  nw_put(out, tag, size, bytes, size);
}

/* Writes a short atom without touching the heap, which another thread may be using. */
static void put_written(nw_buffer *out, char tag, sexp ctx, sexp atom) {
  char text[128];
  struct sexp_struct port = {.tag = SEXP_OPORT};
  port.value.port.buf = text;
  port.value.port.size = sizeof text;
  port.value.port.openp = 1;
  port.value.port.fd = SEXP_FALSE;
  sexp_write(ctx, atom, &port);
  put_bytes(out, tag, text, port.value.port.offset);
}

void nw_put_symbol(nw_buffer *out, sexp ctx, sexp symbol) {
  if (sexp_lsymbolp(symbol))
    put_bytes(out, 'y', sexp_lsymbol_data(symbol), sexp_lsymbol_length(symbol));
  else
    put_written(out, 'y', ctx, symbol);
}

static void put_float(nw_buffer *out, double value) {
  int64_t bits;
  memcpy(&bits, &value, sizeof bits);
  nw_put(out, 'f', bits, NULL, 0);
}

static void put_atom(nw_buffer *out, sexp ctx, sexp x) {
  if (sexp_fixnump(x)) {
    nw_put(out, 'i', sexp_unbox_fixnum(x), NULL, 0);
  } else if (sexp_stringp(x)) {
    put_bytes(out, 's', sexp_string_data(x), sexp_string_size(x));
  } else if (sexp_symbolp(x)) {
    nw_put_symbol(out, ctx, x);
  } else if (sexp_booleanp(x)) {
    nw_put(out, 't', x == SEXP_TRUE, NULL, 0);
  } else if (x == SEXP_VOID) {
    nw_put(out, 'u', 0, NULL, 0);
  } else if (sexp_flonump(x)) {
    put_float(out, sexp_flonum_value(x));
  } else if (sexp_ratiop(x)) {
    put_float(out, sexp_ratio_to_double(ctx, x));
  } else if (sexp_bignump(x)) {
    int64_t size = sexp_bignum_length(x) * sizeof(sexp_uint_t);
    nw_put(out, 'n', sexp_bignum_sign(x) * size, sexp_bignum_data(x), size);
  } else if (sexp_bytesp(x)) {
    put_bytes(out, 'b', sexp_bytes_data(x), sexp_bytes_length(x));
  } else if (!sexp_pointerp(x)) {
    put_written(out, 'o', ctx, x);
  } else {
    char text[128];
    snprintf(text, sizeof text, "#<%.100s>",
             sexp_applicablep(x) ? "procedure" : sexp_string_data(sexp_object_type_name(ctx, x)));
    put_bytes(out, 'o', text, strlen(text));
  }
}

static const char *encode(nw_buffer *out, sexp ctx, sexp x, const nw_limits *limits, int depth) {
  const char *problem;
  int64_t count = 0;
  if (depth > limits->message_depth) return "this value is circular or too deep to pass on";
  if (sexp_pairp(x) || sexp_nullp(x)) {
    for (sexp slow = x; sexp_pairp(x);) {
      if ((problem = encode(out, ctx, sexp_car(x), limits, depth + 1))) return problem;
      x = sexp_cdr(x);
      if (count++ & 1) slow = sexp_cdr(slow);
      if (x == slow) return "a circular list cannot be passed on";
    }
    if (!sexp_nullp(x) && (problem = encode(out, ctx, x, limits, depth + 1))) return problem;
    nw_put(out, sexp_nullp(x) ? 'l' : 'd', count, NULL, 0);
  } else if (sexp_vectorp(x)) {
    for (; count < (int64_t)sexp_vector_length(x); count++)
      if ((problem = encode(out, ctx, sexp_vector_data(x)[count], limits, depth + 1)))
        return problem;
    nw_put(out, 'v', count, NULL, 0);
  } else {
    put_atom(out, ctx, x);
  }
  if (out->size > SLOW_MESSAGE) nw_pause_if_due(nw_current(), 1);
  return out->size > limits->message_bytes ? "this value is too large to pass on" : NULL;
}

/* Returns NULL, or why the value cannot be sent. */
const char *nw_encode(nw_buffer *out, sexp ctx, sexp value, const nw_limits *limits) {
  out->size = 0;
  return encode(out, ctx, value, limits, 0);
}

/* Moves the top `count` cells of the stack onto `tail`, which restores their order. */
static sexp pop_list(sexp *stack, int64_t count, sexp tail) {
  while (count--) {
    sexp cell = *stack;
    *stack = sexp_cdr(cell);
    sexp_cdr(cell) = tail;
    tail = cell;
  }
  return tail;
}

sexp nw_decode(sexp ctx, const char *data, size_t size) {
  sexp_gc_var2(stack, x);
  sexp_gc_preserve2(ctx, stack, x);
  stack = SEXP_NULL;
  for (const char *end = data + size; data < end;) {
    char tag = *data;
    int64_t number;
    double real;
    memcpy(&number, data + 1, sizeof number);
    data += HEADER;
    switch (tag) {
    case 'i': x = sexp_make_fixnum(number); break;
    case 't': x = sexp_make_boolean(number); break;
    case 'l': x = pop_list(&stack, number, SEXP_NULL); break;
    case 's': x = sexp_c_string(ctx, data, number); data += number; break;
    case 'y': x = sexp_intern(ctx, data, number); data += number; break;
    case 'f':
      memcpy(&real, &number, sizeof real);
      x = sexp_make_flonum(ctx, real);
      break;
    case 'd':
      x = sexp_car(stack);
      stack = sexp_cdr(stack);
      x = pop_list(&stack, number, x);
      break;
    case 'r': /* the optional keys go where a pair that was read keeps its file and line */
      x = sexp_cadr(stack);
      sexp_pair_source(x) = sexp_car(stack);
      stack = sexp_cddr(stack);
      break;
    case 'v':
      x = pop_list(&stack, number, SEXP_NULL);
      x = sexp_list_to_vector(ctx, x);
      break;
    case 'b':
      x = sexp_make_bytes(ctx, sexp_make_fixnum(number), SEXP_ZERO);
      memcpy(sexp_bytes_data(x), data, number);
      data += number;
      break;
    case 'n':
      x = sexp_make_bignum(ctx, llabs(number) / sizeof(sexp_uint_t));
      sexp_bignum_sign(x) = number < 0 ? -1 : 1;
      memcpy(sexp_bignum_data(x), data, llabs(number));
      data += llabs(number);
      x = sexp_bignum_normalize(x);
      break;
    default: x = SEXP_VOID;
    }
    stack = sexp_cons(ctx, x, stack);
  }
  sexp_gc_release2(ctx);
  return sexp_car(stack);
}
