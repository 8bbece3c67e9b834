// Function names without the parts that make them long.
#ifndef ANALYSIS_NAMES_H
#define ANALYSIS_NAMES_H

#include "src/common/basics.h"

// Without return type, template arguments, parameters or the compiler's suffixes, so that
// "void std::vector<int>::push(int) [clone .cold]" is "std::vector::push". A Rust method is named
// by its type: "<a::B<T> as c::D>::f" is "a::B::f". The caller frees the result.
char *name_bare(const char *function);

// The same with its template arguments.
char *name_templated(const char *function);

// The end of a name that is too long for `most` bytes: "Cache::insert". It points into `name`.
const char *name_tail(const char *name, size_t most);

// Whether this is "module+0x1f" or "0x1f", which stand for a frame with no symbol.
bool name_is_address(const char *function);

#endif
