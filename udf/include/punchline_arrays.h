/* Reads and makes Arrow arrays, for plugins in C that use no Arrow library.
 *
 * A punchline_new_ function fills a column that owns its buffers, which start as zeros and without NULLs.
 * It ends the process if there is no memory. */
#ifndef PUNCHLINE_ARRAYS_H
#define PUNCHLINE_ARRAYS_H

#include <stdio.h>
#include <stdlib.h>

#include "punchline_udf.h"

/* Writes a message as printf does, and gives the status to return. */
#define PUNCHLINE_FAIL(error, ...) (snprintf((error), PUNCHLINE_ERROR_SIZE, __VA_ARGS__), 1)

/* The values of an array of numbers, dates or times, or the offsets of one of strings or lists. */
#define PUNCHLINE_VALUES(type, array) ((const type *)(array)->buffers[1] + (array)->offset)

static inline int punchline_bit(const struct ArrowArray *array, int buffer, size_t row) {
  size_t at = row + (size_t)array->offset;
  return ((const uint8_t *)array->buffers[buffer])[at / 8] >> (at % 8) & 1;
}

static inline int punchline_is_null(const struct ArrowArray *array, size_t row) {
  return array->null_count != 0 && array->buffers[0] && !punchline_bit(array, 0, row);
}

static inline int punchline_boolean(const struct ArrowArray *array, size_t row) {
  return punchline_bit(array, 1, row);
}

/* A STRING or a BINARY. It does not end in a zero byte. */
static inline const char *punchline_text(const struct ArrowArray *array, size_t row, size_t *length) {
  const int32_t *offsets = PUNCHLINE_VALUES(int32_t, array);
  *length = (size_t)(offsets[row + 1] - offsets[row]);
  return (const char *)array->buffers[2] + offsets[row];
}

static inline void *punchline_zeros(size_t count, size_t width) {
  void *memory = calloc(count ? count : 1, width ? width : 1);
  if (!memory) abort();
  return memory;
}

static inline void punchline_release_array(struct ArrowArray *array) {
  for (int64_t at = 0; at < array->n_children; at++) {
    if (array->children[at]->release) array->children[at]->release(array->children[at]);
    free(array->children[at]);
  }
  for (int64_t at = 0; at < array->n_buffers; at++) free((void *)array->buffers[at]);
  free(array->children);
  free((void *)array->buffers);
  array->release = NULL;
}

static inline void punchline_release_schema(struct ArrowSchema *schema) {
  for (int64_t at = 0; at < schema->n_children; at++) {
    if (schema->children[at]->release) schema->children[at]->release(schema->children[at]);
    free(schema->children[at]);
  }
  free(schema->children);
  schema->release = NULL;
}

/* Any array, with its buffers still to allocate. It takes over the children. */
static inline void punchline_new(PunchlineColumn *column, const char *format, size_t rows, size_t buffers,
                                 size_t child_count, PunchlineColumn *children) {
  struct ArrowArray array = {(int64_t)rows, 0, 0, (int64_t)buffers, (int64_t)child_count,
                             NULL, NULL, NULL, punchline_release_array, NULL};
  struct ArrowSchema schema = {format, "", NULL, ARROW_FLAG_NULLABLE, (int64_t)child_count,
                               NULL, NULL, punchline_release_schema, NULL};
  array.buffers = (const void **)punchline_zeros(buffers, sizeof(void *));
  array.children = (struct ArrowArray **)punchline_zeros(child_count, sizeof(void *));
  schema.children = (struct ArrowSchema **)punchline_zeros(child_count, sizeof(void *));
  for (size_t at = 0; at < child_count; at++) {
    array.children[at] = (struct ArrowArray *)punchline_zeros(1, sizeof array);
    schema.children[at] = (struct ArrowSchema *)punchline_zeros(1, sizeof schema);
    *array.children[at] = children[at].array;
    *schema.children[at] = children[at].schema;
    children[at].array.release = NULL;
    children[at].schema.release = NULL;
  }
  column->array = array;
  column->schema = schema;
}

static inline void *punchline_buffer(PunchlineColumn *column, int buffer, size_t count, size_t width) {
  void *memory = punchline_zeros(count, width);
  column->array.buffers[buffer] = memory;
  return memory;
}

/* Values to fill, of width bytes each. The format is Arrow's, as a constant: "i" for INT, "l" for BIGINT,
 * "g" for DOUBLE, "tdD" for DATE, "tsu:UTC" for TIMESTAMP. BOOLEAN is "b", and takes one bit a value. */
static inline void *punchline_new_values(PunchlineColumn *column, const char *format, size_t rows,
                                         size_t width) {
  punchline_new(column, format, rows, 2, 0, NULL);
  return punchline_buffer(column, 1, rows, width);
}

/* Room for that many bytes of UTF-8. Set (*offsets)[row + 1] to where each row ends, NULL or not. */
static inline char *punchline_new_strings(PunchlineColumn *column, size_t rows, size_t bytes,
                                          int32_t **offsets) {
  punchline_new(column, "u", rows, 3, 0, NULL);
  *offsets = (int32_t *)punchline_buffer(column, 1, rows + 1, sizeof(int32_t));
  return (char *)punchline_buffer(column, 2, bytes, 1);
}

/* An ARRAY that takes over elements. Set offsets[row + 1] to where each row ends, NULL or not. */
static inline int32_t *punchline_new_lists(PunchlineColumn *column, size_t rows, PunchlineColumn *elements) {
  punchline_new(column, "+l", rows, 2, 1, elements);
  return (int32_t *)punchline_buffer(column, 1, rows + 1, sizeof(int32_t));
}

/* A STRUCT that takes over fields, which were made here. Their names are constants. */
static inline void punchline_new_structs(PunchlineColumn *column, size_t rows, size_t field_count,
                                         const char *const *names, PunchlineColumn *fields) {
  for (size_t at = 0; at < field_count; at++) fields[at].schema.name = names[at];
  punchline_new(column, "+s", rows, 1, field_count, fields);
}

/* Makes a row NULL, in a column that was made here. */
static inline void punchline_set_null(PunchlineColumn *column, size_t row) {
  size_t bytes = ((size_t)column->array.length + 7) / 8;
  uint8_t *valid = (uint8_t *)column->array.buffers[0];
  if (!valid) {
    valid = (uint8_t *)punchline_buffer(column, 0, bytes, 1);
    for (size_t at = 0; at < bytes; at++) valid[at] = 0xff;
  }
  column->array.null_count += punchline_bit(&column->array, 0, row);
  valid[row / 8] &= (uint8_t)~(1 << (row % 8));
}

#endif
