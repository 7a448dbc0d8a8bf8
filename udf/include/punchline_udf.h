/* The plugin ABI of punchline. A plugin exports the functions at the end of this file.
 * punchline_arrays.h helps to read arguments and to make results. */
#ifndef PUNCHLINE_UDF_H
#define PUNCHLINE_UDF_H

#include <stddef.h>
#include <stdint.h>

#define PUNCHLINE_ABI_VERSION 1

/* A flag: the function may give different results for the same arguments. */
#define PUNCHLINE_NON_DETERMINISTIC 1

/* A flag of a PunchlineScalar that returns an ARRAY: it is a table function, and each element is a row.
 * The fields of a STRUCT are the columns; any other element is one column, named col. */
#define PUNCHLINE_TABLE 2

/* The room for the message of a failure, which ends in a zero byte. */
#define PUNCHLINE_ERROR_SIZE 1024

/* The two structures of Arrow's C data interface, unless an Arrow header has declared them. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_NULLABLE 2

struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  struct ArrowSchema **children, *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void **buffers;
  struct ArrowArray **children, *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};
#endif

/* An array and its type. Whoever ends up with one releases it. */
typedef struct {
  struct ArrowArray array;
  struct ArrowSchema schema;
} PunchlineColumn;

/* One call, on a batch of one or more rows. Arguments have the declared types, and may hold NULL. */
typedef struct {
  size_t rows; /* The length of each argument, and of the result. */
  size_t argument_count;
  PunchlineColumn *arguments; /* The plugin may move any of them out; the runtime releases the rest. */
  PunchlineColumn result;     /* Empty at first. */
  char error[PUNCHLINE_ERROR_SIZE];
} PunchlineCall;

/* A scalar function or a table function. It and its strings live as long as the library. */
typedef struct {
  const char *class_name; /* What register_udf calls it. */
  const char *parameters; /* Columns in Spark's DDL: "text STRING, times INT". */
  const char *returns;    /* A type in Spark's DDL. */
  uint32_t flags;
  const void *data; /* Passed back to call. */
  /* Fills result and returns 0, or fills error. It is called from several threads at once. */
  int32_t (*call)(const void *data, PunchlineCall *call);
} PunchlineScalar;

/* Appends bytes to the saved form of a state. */
typedef void (*PunchlineWrite)(void *sink, const void *bytes, size_t length);

/* An aggregate function. It and its strings live as long as the library.
 *
 * Rows are spread over several states, which are merged in any order. Callbacks run on several threads at
 * once, but a state is changed by one at a time. They return 0, or else fill error. */
typedef struct {
  const char *class_name, *parameters, *returns; /* As for a PunchlineScalar. */
  uint32_t flags;
  const void *data;  /* Passed back to each callback. */
  size_t state_size; /* The runtime allocates each state: zeroed, and aligned to 16 bytes. */
  /* Adds each row to states[groups[row]]. A state may be in the table more than once. */
  int32_t (*update)(const void *data, PunchlineCall *call, void *const *states, size_t state_count,
                    const size_t *groups);
  /* Adds another state, in its saved form, which is not aligned. Either may stand for no rows. */
  int32_t (*merge)(const void *data, void *state, const void *saved, size_t length, char *error);
  /* Fills result with a value for each of the call->rows states. It must leave them as they are. */
  int32_t (*finish)(const void *data, PunchlineCall *call, const void *const *states);

  /* The rest may be NULL. A state that owns memory needs save and release. */

  /* Makes the state of no rows, if zeros are not that. */
  int32_t (*init)(const void *data, void *state, char *error);
  /* Writes the saved form, which holds no pointer. By default it is the bytes of the state. */
  int32_t (*save)(const void *data, const void *state, PunchlineWrite write, void *sink, char *error);
  /* Frees what the state owns. */
  void (*release)(const void *data, void *state);
  /* Roughly how many bytes the state owns, found quickly. They count against the memory limit. */
  size_t (*heap_size)(const void *data, const void *state);
} PunchlineAggregate;

#ifdef __cplusplus
extern "C" {
#endif

/* Returns PUNCHLINE_ABI_VERSION. */
uint32_t punchline_abi_version(void);

/* Each gives the function at an index, or NULL past the last. A plugin may leave one of the two out. */
const PunchlineScalar *punchline_scalar(size_t index);
const PunchlineAggregate *punchline_aggregate(size_t index);

#ifdef __cplusplus
}
#endif

#endif
