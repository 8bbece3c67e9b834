// Loads a library only when a feature needs it. Linking libcurl and libmicrohttpd, with their TLS
// libraries, would more than double the start-up of every command.
#ifndef BASE_SHARED_LIBRARY_H
#define BASE_SHARED_LIBRARY_H

#include "src/common/basics.h"

// One list of functions, expanded with each of these, gives a struct of pointers and its names.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator
#define LIBRARY_POINTER(name) __typeof__(&name) name;
#define LIBRARY_SYMBOL(name) #name,

struct shared_library {
  const char *file;
  const char *package, *needed_by; // for the message
  const char *const *symbols;      // ends with NULL
};

// Fills `pointers` in the order of the symbols. Says why if it fails.
bool shared_library_load(const struct shared_library *library, void *pointers);

#endif
