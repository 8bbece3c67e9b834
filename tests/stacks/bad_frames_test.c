// Garbage frame pointers and wrong tables give a marked, short stack: no crash, no invented frame.
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/stacks/walks.h"

typedef void odd_frame(leaf_function *leaf, uintptr_t data);

static odd_frame *under_test;

static void try_value(uintptr_t data) {
  for (int round = 0; round < 2; round++) {
    under_test(record_walk, data);
    assert_int_not_equal(seen.end, WIRE_STACK_WHOLE);
    assert_int_equal(seen.depth, 2); // record_walk and the odd frame
  }
}

// Pointers to nothing, and to data that looks like frame records.
static void try_garbage(void) {
  enum { NODES = 2 * MAX_FRAMES };
  char *reserved = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  uintptr_t *heap = calloc(4, sizeof *heap);
  heap[0] = heap[1] = (uintptr_t)(heap + 3);
  uintptr_t ring[2] = {(uintptr_t)ring, (uintptr_t)try_garbage};
  uintptr_t pair[2] = {(uintptr_t)reserved, 42};
  uintptr_t one[2] = {(uintptr_t)pair, 1};
  uintptr_t list[NODES][2];
  for (size_t i = 0; i < NODES; i++) {
    list[i][0] = i + 1 < NODES ? (uintptr_t)list[i + 1] : 8;
    list[i][1] = (uintptr_t)(heap + 3);
  }
  const uintptr_t values[] = {0,
                              1,
                              4096,
                              UINTPTR_MAX - 15,
                              UINTPTR_MAX / 2,
                              (uintptr_t)reserved,
                              (uintptr_t)ring,
                              (uintptr_t)pair,
                              (uintptr_t)one,
                              (uintptr_t)list,
                              (uintptr_t)heap,
                              (uintptr_t)list + ((uintptr_t)1 << 46)};
  for (size_t i = 0; i < COUNT_OF(values); i++)
    try_value(values[i]);
  free(heap);
  munmap(reserved, 1);
}

static void check(odd_frame *frame) {
  under_test = frame;
  try_garbage();
  run_as_coroutine(try_garbage, 64 << 10);
}

TEST(true_table_is_followed_whatever_the_frame_pointer_holds) {
  for (uintptr_t data = 0; data < 100; data += 8) {
    with_true_table(record_both_walks, data);
    assert_walks_agree();
  }
}

TEST(garbage_frame_pointer_without_a_table_cuts_the_stack) {
  check(without_table);
  assert_int_equal(seen.end, WIRE_STACK_UNKNOWN_CODE);
}

static void try_past_the_top(void) {
  uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  for (uintptr_t distance = 1024; distance < 3 * 4096; distance += 8)
    without_table(record_walk, here + distance);
}

TEST(frame_pointer_past_the_top_of_a_coroutine_stack_is_not_read) {
  run_as_coroutine(try_past_the_top, 64 << 10);
  assert_int_equal(seen.end, WIRE_STACK_UNKNOWN_CODE);
}

TEST(table_that_trusts_a_garbage_frame_pointer_cuts_the_stack) {
  check(with_table_claiming_frame_pointer);
  assert_int_equal(seen.end, WIRE_STACK_BAD_FRAME);
}

TEST(table_that_leaves_the_stack_cuts_it) {
  with_table_claiming_huge_frame(record_walk, 0);
  assert_int_equal(seen.end, WIRE_STACK_BAD_FRAME);
  assert_int_equal(seen.depth, 2);
}

TEST(expression_that_loads_from_nowhere_cuts_the_stack) {
  uintptr_t dangling = 8;
  under_test = with_table_loading_through_data;
  try_value(0);
  try_value((uintptr_t)&dangling);
}

TEST(expression_that_loops_cuts_the_stack) {
  with_table_that_loops(record_walk, 0);
  assert_int_equal(seen.end, WIRE_STACK_BAD_FRAME);
  assert_int_equal(seen.depth, 2);
}

// The mode believes frame pointers, so all that it promises here is not to crash or overrun.
TEST(frame_pointer_mode_survives_random_frame_pointers) {
  use_mode(UNWIND_FRAME_POINTER, false);
  uint64_t seed = 1;
  uintptr_t words[512];
  for (int round = 0; round < 2000; round++) {
    for (size_t i = 0; i < COUNT_OF(words); i++) {
      uint64_t random = next_random(&seed);
      words[i] = random % 2 ? (uintptr_t)words + (random >> 8) % (2 * sizeof words)
                            : random >> random % 64;
    }
    without_table(record_walk, words[0]);
    assert_in_range(seen.depth, 1, MAX_FRAMES);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_BOTH_MODES(true_table_is_followed_whatever_the_frame_pointer_holds),
      IN_BOTH_MODES(garbage_frame_pointer_without_a_table_cuts_the_stack),
      IN_BOTH_MODES(frame_pointer_past_the_top_of_a_coroutine_stack_is_not_read),
      IN_BOTH_MODES(table_that_trusts_a_garbage_frame_pointer_cuts_the_stack),
      IN_BOTH_MODES(table_that_leaves_the_stack_cuts_it),
      IN_BOTH_MODES(expression_that_loads_from_nowhere_cuts_the_stack),
      IN_BOTH_MODES(expression_that_loops_cuts_the_stack),
      cmocka_unit_test(frame_pointer_mode_survives_random_frame_pointers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
