// A recording on disk. docs/reference/recording.md describes the file.
#ifndef MODEL_RECORDING_FILE_H
#define MODEL_RECORDING_FILE_H

#include "src/model/recording.h"

#define RECORDING_FILE "recording.gz"
#define RECORDING_1_FILE "recording.json.gz"

// The caller frees the result.
void *recording_encode(const struct recording *recording, size_t *size);

// Takes a recording of any format or a pprof heap profile, gzipped or not. On failure returns NULL,
// and in `*problem` the cause, which the caller frees.
struct recording *recording_decode(const void *data, size_t size, char **problem);

// Takes a file, or a folder that `run` or `collect` wrote. `*problem` is a whole message for `say`.
struct recording *recording_load(const char *path, char **problem);

#endif
