// Linker names, as people write them.
#ifndef SYMBOLS_DEMANGLE_H
#define SYMBOLS_DEMANGLE_H

#include "src/common/basics.h"

// Whether `symbol` has the form of a C++ or Rust name.
bool is_mangled(const char *symbol);

// The function that `symbol` stands for, without a version or the suffix of a compiler's copy
// (.cold, .isra.0, .llvm.123). What cannot be demangled stays as it is. The caller frees it.
char *demangle(const char *symbol);

#endif
