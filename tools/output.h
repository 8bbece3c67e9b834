// The file that a subcommand's -o names.
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include "src/common/basics.h"

// "-" is standard output. A file that has contents is kept unless `force`. Says why if it fails.
bool output_save(const char *path, const void *data, size_t size, bool force);

// Flushes standard output, and says so if anything printed there was lost.
bool output_flush(void);

#endif
