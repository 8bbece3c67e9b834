// The gzip container, in memory. The caller frees every result.
#ifndef BASE_GZIP_H
#define BASE_GZIP_H

#include "src/common/basics.h"

// No input may be larger than this, packed or unpacked.
#define INPUT_LIMIT ((size_t)256 << 20)

void *gzip_pack(const void *data, size_t size, size_t *packed_size);

// The size that a result of gzip_pack unpacks to, modulo 2^32.
size_t gzip_stated_size(const void *packed, size_t packed_size);

// Data that is not gzipped is copied. On failure returns NULL, and the cause in `*problem`.
void *gzip_unpack(const void *data, size_t size, size_t *unpacked_size, char **problem);

#endif
