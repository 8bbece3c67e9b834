// The file or folder that a subcommand's -o names.
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include "tools/options/options.h"

// "-" is standard output. A file that has contents is kept unless `force`. Says why if it fails.
bool output_save(const char *path, const void *data, size_t size, bool force);

// Obeys --force. Comes before anything that can refuse to start, or a script that went on after the
// refusal would take the earlier run for this one.
void output_remove_earlier(const struct options *options);

// Opens the folder of a collector, by default heapprof.NAME.PID. Says why if it fails.
bool output_open_folder(const struct options *options, struct output_folder *folder,
                        const char *name, pid_t pid, enum earlier_files unless_forced);

// Flushes standard output, and says so if anything printed there was lost.
bool output_flush(void);

#endif
