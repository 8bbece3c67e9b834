// Describes a file as a host that had loaded it would.
#ifndef TESTS_SYMBOLS_MODULES_H
#define TESTS_SYMBOLS_MODULES_H

#include <fcntl.h>
#include <stdio.h>

#include "src/base/clock.h"
#include "src/base/memory.h"
#include "src/symbols/binaries.h"
#include "src/symbols/build_id.h"

// A host that started after all that has been written so far, and is gone.
static inline struct host_identity ended_host(uid_t user) {
  return (struct host_identity){.exec_time = clock_now() + 2 * FILE_TIME_LAG,
                                .reader = {.uid = user, .gid = user}};
}

// The caller frees it.
static inline struct wire_module *module_of_file(const char *path) {
  struct wire_module *module = must_alloc(1, sizeof *module + strlen(path) + 1);
  strcpy(module->path, path);
  struct build_id id;
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  build_id_read(fd, &id);
  descriptor_close(&fd);
  for (const char *digits = id.text; *digits != '\0'; digits += 2)
    sscanf(digits, "%2hhx", &module->build_id[module->build_id_size++]);
  return module;
}

#endif
