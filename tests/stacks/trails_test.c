// A trail holds where a walk would give the same frames again, and nowhere else.
#include "src/preload/unwind/trail.h"
#include "tests/stacks/walks.h"

static struct trail trail;
static bool is_recording, outcome;

FRAME static void look(void) {
  struct origin origin = ORIGIN_IN_CALLER();
  record_walk();
  size_t own = 2; // the frames of record_walk and of this function
  outcome = is_recording ? trail_record(&trail, &origin, seen.frames + own, seen.depth - own)
                         : trail_holds(&trail, &origin);
}

FRAME static void leaf(void) {
  look();
  NO_TAIL_CALL();
}

// Records a trail through the first path, and tries it through the second, from one place.
FRAME static bool holds_through(leaf_function *recorded, leaf_function *tried) {
  for (volatile int round = 0; round < 2; round++) {
    is_recording = round == 0;
    (is_recording ? recorded : tried)();
    assert_true(outcome || !is_recording);
  }
  return outcome;
}

#define DEFINE_PATH(name, call)                                                                    \
  FRAME static void name(void) {                                                                   \
    call;                                                                                          \
    NO_TAIL_CALL();                                                                                \
  }

static uintptr_t data;

DEFINE_PATH(middle, leaf())
DEFINE_PATH(left, middle())
DEFINE_PATH(right, middle())
DEFINE_PATH(with_changing_data, with_true_table(leaf, data += 8))
DEFINE_PATH(with_signal, mixed_chain(leaf))
DEFINE_PATH(with_generated_code, through_generated_code(leaf, 2))
DEFINE_PATH(with_other_register, through_other_register(leaf))
DEFINE_PATH(with_no_table, without_table(leaf, 0))
DEFINE_PATH(in_coroutine, run_as_coroutine(leaf, 64 << 10))

TEST(holds_on_the_same_path) {
  assert_true(holds_through(left, left));
}

TEST(fails_where_only_an_outer_frame_differs) {
  assert_false(holds_through(left, right));
}

TEST(ignores_data_in_the_frame_pointer_register) {
  assert_true(holds_through(with_changing_data, with_changing_data));
}

TEST(is_refused_where_a_walk_needs_more_than_cached_rules) {
  leaf_function *paths[] = {with_signal, with_generated_code, with_other_register, with_no_table,
                            in_coroutine};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    is_recording = outcome = true;
    paths[i]();
    assert_false(outcome);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_MODE(holds_on_the_same_path, hybrid),
      IN_MODE(fails_where_only_an_outer_frame_differs, hybrid),
      IN_MODE(ignores_data_in_the_frame_pointer_register, hybrid),
      IN_MODE(is_refused_where_a_walk_needs_more_than_cached_rules, hybrid),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
