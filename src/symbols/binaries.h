// The executables and libraries that hosts have loaded, and the names in them. A binary is a
// handle: the store's own thread opens and closes the files, so whoever makes one never waits.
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

// The thread that opens files, for other handles that need one.
struct worker *binary_store_opener(struct binary_store *store);

// Has the file behind `module` opened as soon as can be. Never NULL: a file that is missing,
// unreadable or not the one that the host loaded gives a binary with no names. Hosts with the same
// rights that load one build from one path get the same binary, with one more reference. Without a
// build id, only relatives by fork do.
struct binary *binary_open(struct binary_store *store, const struct host_identity *host,
                           const struct wire_module *module);

// From any thread. The last reference closes the files, and frees all that was read from them.
void binary_release(struct binary *binary);

// Once opened, a program that was started through a link beside it has that link's path.
const char *binary_path(const struct binary *binary);
const char *binary_build_id(const struct binary *binary); // hexadecimal, or empty

// The rest is for the one thread that resolves addresses.

// Names an ELF address: innermost inlined function first. Returns the number of lines, 0 if nothing
// is known. They last until the next call. Waits only briefly for a file to be opened or
// downloaded.
size_t binary_resolve(struct binary *binary, uint64_t address, const struct source_line **lines);

// False if the last answer was given without a file that is still on its way. Then keep the binary,
// and ask again later; that costs one look-up in a table until the file has come.
bool binary_answer_is_final(const struct binary *binary);

// Why the last answer had no names, such as "was replaced after it was loaded"; NULL if the binary
// is sound.
const char *binary_problem(const struct binary *binary);

// For the final profile, which cannot be improved later: from now on answers wait for downloads,
// until the server falls silent or SIGTERM, SIGINT or SIGHUP is pending.
void binary_store_await_downloads(struct binary_store *store);

#endif
