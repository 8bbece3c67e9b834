// The readers behind recording_decode. Each takes unpacked data, and fails as that does.
#ifndef MODEL_RECORDING_FORMATS_H
#define MODEL_RECORDING_FORMATS_H

#include "src/model/recording.h"

#define RECORDING_FORMAT "heapprof-recording"

enum { RECORDING_VERSION = 2 };

struct recording *recording_decode_format_1(const char *json, size_t size, char **problem);
struct recording *recording_decode_format_2(const void *data, size_t size, char **problem);

// The cause, which the caller frees.
char *recording_is_too_new(uint64_t version);

#endif
