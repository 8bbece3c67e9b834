// Looks for the file behind a module, in the host's view of the file system and in the collector's.
#ifndef LINUX_MODULE_FILES_H
#define LINUX_MODULE_FILES_H

#include "include/heapprof_wire.h"
#include "src/linux/host_files.h"

struct module_search {
  const struct host_identity *host;
  const struct wire_module *module;
  // Gets each candidate as an O_PATH descriptor, and returns true to end the search. It checks the
  // build id; without one, the only candidates are those known in another way to be the right file.
  bool (*accept)(struct module_search *search, int found, const struct stat *status);

  int root;            // result: the host's root folder or OWN_ROOT, for the caller to close
  const char *problem; // result: why the likeliest candidate was not the file
};

// Returns whether a candidate was accepted.
bool module_file_search(struct module_search *search);

// Notes why a candidate failed, as a negative errno value; -ESTALE if it is another file.
void module_search_fail(struct module_search *search, int error);

// The kernel tells a program its real path, which for redis-server is that of redis-check-rdb.
// Returns the link beside `path` that has the process's name, or NULL if there is none or if the
// real name starts with it, as python3.11 does with python3. The caller frees it.
char *program_link_find(const struct host_identity *host, const char *path);

#endif
