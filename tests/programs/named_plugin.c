// A library whose builds differ only in the NAME of the function that allocates.
#include <stdlib.h>

#ifndef NAME
#define NAME unnamed
#endif

static void *volatile kept;

static __attribute__((noinline)) void NAME(size_t size) {
  kept = malloc(size);
}

void (*const plugin_allocate)(size_t) = NAME;
