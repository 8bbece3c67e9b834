// cmocka, with the headers that it expects first, and a seeded generator for property tests.
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "src/common/basics.h"
#include "src/common/hash.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline uint64_t next_random(uint64_t *seed) {
  return hash_mix(*seed += HASH_GOLDEN);
}

#endif
