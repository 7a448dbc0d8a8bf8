/* A plugin in C, with one function of each kind.
 *
 *   cc -O2 -shared -fPIC -I FOLDER_OF_THE_HEADERS example.c -o libexample.so
 */
#include <string.h>

#include "punchline_arrays.h"

/* A scalar function: each ASCII letter moves 13 places along the alphabet. */
static int32_t rot13(const void *data, PunchlineCall *call) {
  const struct ArrowArray *texts = &call->arguments[0].array;
  const int32_t *offsets = PUNCHLINE_VALUES(int32_t, texts);
  int32_t *ends;
  char *out = punchline_new_strings(&call->result, call->rows, offsets[call->rows] - offsets[0], &ends);
  (void)data;
  for (size_t row = 0; row < call->rows; row++) {
    size_t length;
    const char *text = punchline_text(texts, row, &length);
    for (size_t at = 0; at < length; at++) {
      char lower = text[at] | 0x20;
      *out++ = lower < 'a' || lower > 'z' ? text[at] : text[at] + (lower < 'n' ? 13 : -13);
    }
    ends[row + 1] = ends[row] + (int32_t)length;
    if (punchline_is_null(texts, row)) punchline_set_null(&call->result, row);
  }
  return 0;
}

/* A table function: a row for each bit that is set in a mask, with its position and its value. */
static int32_t bits(const void *data, PunchlineCall *call) {
  static const char *const names[] = {"position", "value"};
  const struct ArrowArray *masks = &call->arguments[0].array;
  const int64_t *mask = PUNCHLINE_VALUES(int64_t, masks);
  size_t count = 0;
  (void)data;
  for (size_t row = 0; row < call->rows; row++) {
    if (punchline_is_null(masks, row)) continue;
    if (mask[row] < 0) return PUNCHLINE_FAIL(call->error, "the mask %lld is negative", (long long)mask[row]);
    for (int64_t rest = mask[row]; rest; rest &= rest - 1) count++;
  }

  PunchlineColumn fields[2], structs;
  int32_t *positions = punchline_new_values(&fields[0], "i", count, sizeof *positions);
  int64_t *values = punchline_new_values(&fields[1], "l", count, sizeof *values);
  punchline_new_structs(&structs, count, 2, names, fields);
  int32_t *ends = punchline_new_lists(&call->result, call->rows, &structs);
  int32_t end = 0;
  for (size_t row = 0; row < call->rows; row++) {
    int64_t rest = punchline_is_null(masks, row) ? 0 : mask[row];
    for (int32_t position = 0; rest; position++, rest >>= 1) {
      if (!(rest & 1)) continue;
      positions[end] = position;
      values[end++] = (int64_t)1 << position;
    }
    ends[row + 1] = end;
  }
  return 0;
}

/* An aggregate: the greatest value less the least. Its state holds no pointer and starts as zeros, so three
 * callbacks are enough. */
typedef struct {
  int is_known;
  double least, greatest;
} Spread;

static void widen(Spread *spread, double value) {
  if (!spread->is_known || value < spread->least) spread->least = value;
  if (!spread->is_known || value > spread->greatest) spread->greatest = value;
  spread->is_known = 1;
}

static int32_t spread_update(const void *data, PunchlineCall *call, void *const *states, size_t state_count,
                             const size_t *groups) {
  const struct ArrowArray *numbers = &call->arguments[0].array;
  (void)data, (void)state_count;
  for (size_t row = 0; row < call->rows; row++) {
    if (!punchline_is_null(numbers, row)) widen(states[groups[row]], PUNCHLINE_VALUES(double, numbers)[row]);
  }
  return 0;
}

static int32_t spread_merge(const void *data, void *state, const void *saved, size_t length, char *error) {
  Spread other;
  (void)data, (void)length, (void)error;
  memcpy(&other, saved, sizeof other);
  if (other.is_known) {
    widen(state, other.least);
    widen(state, other.greatest);
  }
  return 0;
}

static int32_t spread_finish(const void *data, PunchlineCall *call, const void *const *states) {
  double *results = punchline_new_values(&call->result, "g", call->rows, sizeof *results);
  (void)data;
  for (size_t row = 0; row < call->rows; row++) {
    const Spread *spread = states[row];
    results[row] = spread->greatest - spread->least;
    if (!spread->is_known) punchline_set_null(&call->result, row);
  }
  return 0;
}

static const PunchlineScalar scalars[] = {
    {.class_name = "example.Rot13", .parameters = "text STRING", .returns = "STRING", .call = rot13},
    {.class_name = "example.Bits",
     .parameters = "mask BIGINT",
     .returns = "ARRAY<STRUCT<position: INT, value: BIGINT>>",
     .flags = PUNCHLINE_TABLE,
     .call = bits},
};

static const PunchlineAggregate aggregates[] = {
    {.class_name = "example.Spread",
     .parameters = "number DOUBLE",
     .returns = "DOUBLE",
     .state_size = sizeof(Spread),
     .update = spread_update,
     .merge = spread_merge,
     .finish = spread_finish},
};

uint32_t punchline_abi_version(void) { return PUNCHLINE_ABI_VERSION; }

const PunchlineScalar *punchline_scalar(size_t index) {
  return index < sizeof scalars / sizeof *scalars ? &scalars[index] : NULL;
}

const PunchlineAggregate *punchline_aggregate(size_t index) {
  return index < sizeof aggregates / sizeof *aggregates ? &aggregates[index] : NULL;
}
