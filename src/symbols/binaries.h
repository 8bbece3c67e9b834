// The executables and libraries that hosts have loaded, and the names in them.
// One thread drains events: it opens and releases binaries, and is never kept waiting by the one
// other thread that resolves addresses.
#ifndef SYMBOLS_BINARIES_H
#define SYMBOLS_BINARIES_H

#include "include/heapprof_wire.h"
#include "src/linux/host_files.h"
#include "src/model/source_line.h"

struct binary_store;
struct binary;

// `debug_dirs` is NULL-ended, or NULL, and is copied.
struct binary_store *binary_store_new(const char *const *debug_dirs);
void binary_store_free(struct binary_store *store);

// Takes hold of the file behind `module`, without reading its symbols yet. Never NULL: a file that
// is missing, unreadable or not the one that the host loaded gives a binary with no names.
// Hosts that load the same file get the same binary, with one more reference.
struct binary *binary_open(struct binary_store *store, const struct host_identity *host,
                           const struct wire_module *module);
void binary_release(struct binary *binary);

const char *binary_path(const struct binary *binary);
const char *binary_build_id(const struct binary *binary); // hexadecimal, or empty

// The rest is for the resolving thread.

// Names an ELF address: innermost inlined function first. Returns the number of lines, 0 if nothing
// is known. They last as long as the binary.
size_t binary_resolve(struct binary *binary, uint64_t address, const struct source_line **lines);

// Why the binary gives no names, such as "was replaced after it was loaded"; NULL if it is sound.
const char *binary_problem(struct binary *binary);

#endif
