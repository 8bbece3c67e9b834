// The names in one binary, read when they are first asked for. For one thread at a time.
#ifndef SYMBOLS_RESOLVER_H
#define SYMBOLS_RESOLVER_H

#include "src/model/source_line.h"
#include "src/symbols/debug_files.h"

struct resolver;

// `fd` is the binary, which had `status` when it was found to be the right one, or -1 if only a
// debug file can help. The arguments stay the caller's, and last while addresses are resolved.
struct resolver *resolver_new(int fd, const struct stat *status, struct debug_search *search);
void resolver_free(struct resolver *resolver);

// Whether a separate debug file was found.
bool resolver_has_debug_file(const struct resolver *resolver);

// As binary_resolve and binary_problem.
size_t resolver_resolve(struct resolver *resolver, uint64_t address,
                        const struct source_line **lines);
const char *resolver_problem(const struct resolver *resolver);

#endif
