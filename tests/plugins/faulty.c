/* A plugin with the fault that a macro names. Its function reads that of its result from its argument. */
#include <string.h>

#include "punchline_arrays.h"

void defined_nowhere(void);

static int32_t call(const void *data, PunchlineCall *call) {
  size_t length;
  const char *fault = punchline_text(&call->arguments[0].array, 0, &length);
#define IS(name) (length == strlen(name) && !memcmp(fault, name, length))
#ifdef UNRESOLVED
  defined_nowhere();
#endif
  if (IS("nothing")) return 0;
  PunchlineColumn strings;
  int32_t *ends;
  memcpy(punchline_new_strings(&strings, 2, 3, &ends), IS("utf8") ? "a\xff" "c" : "abc", 3);
  ends[1] = IS("offsets") ? 4 : 1;
  ends[2] = 3;
  if (IS("buffers")) strings.array.n_buffers = 1;
  if (IS("format")) strings.schema.format = NULL;
  punchline_new_lists(&call->result, 1, &strings)[1] = IS("elements") ? 3 : 2;
  if (IS("children")) call->result.array.n_children = 0;
  if (IS("child types")) call->result.schema.n_children = 0;
  return IS("silence") ? 7 : 0;
}

#ifndef VERSION
#define VERSION PUNCHLINE_ABI_VERSION
#endif
#ifndef RETURNS
#define RETURNS "ARRAY<STRING>"
#endif
#ifndef FLAGS
#define FLAGS 0
#endif
#ifndef COUNT
#define COUNT 1
#endif

static const PunchlineScalar function = {"c.Faulty", "fault STRING", RETURNS, FLAGS, NULL, call};

#ifndef NO_VERSION
uint32_t punchline_abi_version(void) { return VERSION; }
#endif

#ifndef NO_FUNCTIONS
const PunchlineScalar *punchline_scalar(size_t index) { return index < COUNT ? &function : NULL; }
#endif
