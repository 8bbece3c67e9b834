// The entry point that libFuzzer calls, a check that makes it keep the input, and a mark for
// places that a run must get to.
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "src/common/basics.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_CHECK(condition)                                                                      \
  ((condition) ? (void)0                                                                           \
               : (fprintf(stderr, "line %d: failed: %s\n", __LINE__, #condition), abort()))

// `make test-fuzz` fails unless some input gets to each of these in a target's source. A target
// whose inputs are all refused would otherwise pass, having tested nothing.
#define FUZZ_MUST_REACH(name)                                                                      \
  do {                                                                                             \
    static bool is_reached;                                                                        \
    if (!is_reached)                                                                               \
      fputs("reached " #name "\n", stderr);                                                        \
    is_reached = true;                                                                             \
  } while (0)

#endif
