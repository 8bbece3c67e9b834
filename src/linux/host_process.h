// What /proc shows of a living host. Any thread may use these.
#ifndef LINUX_HOST_PROCESS_H
#define LINUX_HOST_PROCESS_H

#include "src/linux/host_files.h"

// A descriptor of /proc/PID, or -1 if the host is gone or now has rights that its reader lacks.
// The descriptor never comes to mean a later process with the same pid.
int host_process_open(const struct host_identity *host);

// The user that owns the files which the process creates.
bool host_process_user(int process, uid_t *user);

// The command line as the process has it now, cut to fit. False if it is gone or shows none.
bool host_process_title(const struct host_identity *host, char *title, size_t size);

// Of all its threads so far, in nanoseconds; 0 if it has gone.
uint64_t host_process_cpu_time(const struct host_identity *host);

// An O_PATH descriptor for the target of a link such as "root" or "exe", or -1.
int host_process_link(int process, const char *name);

// The process's root folder, or OWN_ROOT if that is the collector's or cannot be had.
int host_process_root(int process);

struct host_mapping {
  uint64_t start, end;
  uint64_t inode;
  const char *path;
};

// Visits the mappings of files until `visit` returns true, and returns whether it did.
typedef bool host_mapping_visitor(const struct host_mapping *mapping, void *context);
bool host_process_mappings(int process, host_mapping_visitor *visit, void *context);

// An O_PATH descriptor for a mapped file even if it is deleted, or -1. Only root gets one.
int host_process_mapped_file(int process, const struct host_mapping *mapping);

#endif
