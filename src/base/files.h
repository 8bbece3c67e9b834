// Whole-file input and output. Failures are negative errno values.
#ifndef BASE_FILES_H
#define BASE_FILES_H

#include "src/common/basics.h"

enum if_exists { KEEP_EXISTING, REPLACE_EXISTING };

// Atomically writes `data` to `path`, which is relative to `folder` (a descriptor or AT_FDCWD): a
// full disk or a kill never leaves part of a file. KEEP_EXISTING fails with -EEXIST.
int file_save(int folder, const char *path, const void *data, size_t size, enum if_exists existing);

// Reads a file, or fails with -EFBIG past `limit` bytes. `*data` ends with an extra NUL, and the
// caller frees it. `size` may be NULL.
int file_load(int folder, const char *path, size_t limit, char **data, size_t *size);

// The same, or NULL for any failure.
char *file_text(int folder, const char *path, size_t limit);

int write_all(int fd, const void *data, size_t size);

// Closes `*fd` unless it is negative, and sets it to -1.
void descriptor_close(int *fd);

#endif
