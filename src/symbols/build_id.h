// GNU build ids.
#ifndef SYMBOLS_BUILD_ID_H
#define SYMBOLS_BUILD_ID_H

#include <string.h>

#include "include/heapprof_wire.h"
#include "src/common/basics.h"

// Hexadecimal. Empty if there is none, or if it is too long for a host to send.
struct build_id {
  char text[2 * WIRE_MAX_BUILD_ID + 1];
};

struct build_id build_id_from_bytes(const void *bytes, size_t size);

// The id that a host would see after loading the file. Reads a few kilobytes, whatever the file
// claims. Returns false if it is not an ELF file.
bool build_id_read(int fd, struct build_id *id);

static inline bool build_id_known(const struct build_id *id) {
  return id->text[0] != '\0';
}

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b) {
  return strcmp(a->text, b->text) == 0;
}

#endif
