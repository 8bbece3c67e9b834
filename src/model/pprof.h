// Profiles to and from gzipped pprof.
#ifndef MODEL_PPROF_H
#define MODEL_PPROF_H

#include "src/model/profile.h"

// The caller frees the result.
void *pprof_encode(const struct profile *profile, size_t *size);

// Takes any pprof heap profile, gzipped or not. On failure returns NULL, and in `*problem` the
// cause, which the caller frees.
struct profile *pprof_decode(const void *data, size_t size, char **problem);

#endif
