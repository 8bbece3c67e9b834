// The entry point that libFuzzer calls, and a check that makes it keep the input.
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "src/common/basics.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_CHECK(condition)                                                                      \
  ((condition) ? (void)0                                                                           \
               : (fprintf(stderr, "line %d: failed: %s\n", __LINE__, #condition), abort()))

#endif
