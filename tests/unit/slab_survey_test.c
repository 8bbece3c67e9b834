// How often the library asks jemalloc about slabs. The clock and jemalloc are stand-ins.
#include <stdlib.h>

#include "src/common/setting_values.h"
#include "src/preload/os/sys.h"
#include "src/preload/tracker/recorder.h"
#include "src/preload/tracker/tracker.h"
#include "tests/unit/unit.h"

enum { SPACING = 4096, BLOCK_SIZE = 100, BLOCKS = 200 };

static size_t queries;

// NOLINTBEGIN(readability-non-const-parameter): the signatures are jemalloc's
static int find(const char *name, size_t *path, size_t *depth) {
  (void)name, (void)path, (void)depth;
  return 0;
}

static int control(const size_t *path, size_t depth, void *out, size_t *out_size, void *in,
                   size_t in_size) {
  (void)path, (void)depth, (void)out, (void)out_size, (void)in, (void)in_size;
  queries++;
  return 0;
}
// NOLINTEND(readability-non-const-parameter)

static void add(struct recorder *recorder, size_t block) {
  struct ledger_entry sample = {(block + 1) * SPACING, BLOCK_SIZE, recorder->now, .stack = 1};
  assert_true(ledger_put(&recorder->ledger, &sample));
  slab_survey_step(recorder, BLOCK_SIZE, false);
}

static void release(struct recorder *recorder, size_t block) {
  struct ledger_entry sample;
  assert_true(ledger_take(&recorder->ledger, (block + 1) * SPACING, &sample));
  slab_survey_step(recorder, BLOCK_SIZE, true);
}

static int set_up(void **state) {
  static struct bitset bits;
  struct recorder *recorder = *state = calloc(1, sizeof *recorder);
  recorder->ledger.bits = &bits;
  recorder->channel.connection.hello.interval = DEFAULT_INTERVAL;
  recorder->now = 1000 * SECOND;
  mapping_table_add(&recorder->mappings.table, &(struct mapping){.start = 0, .end = 1 << 30});
  tracker_sampler.begun = true;
  slab_survey_start(&recorder->slabs, find, control);
  for (size_t block = 0; block < BLOCKS; block++)
    add(recorder, block);
  queries = 0;
  return 0;
}

static int tear_down(void **state) {
  free(*state);
  return 0;
}

static void a_steady_heap_is_surveyed_twenty_times_a_second(void **state) {
  struct recorder *recorder = *state;
  for (size_t step = 0; step < 1000; step++, recorder->now += MILLISECOND) {
    release(recorder, step % BLOCKS);
    add(recorder, step % BLOCKS);
  }
  assert_int_equal(queries, 20);
}

static void the_last_of_a_mass_of_frees_is_followed_by_a_survey(void **state) {
  for (size_t block = 2; block < BLOCKS; block++)
    release(*state, block);
  size_t before = queries;
  release(*state, 1);
  assert_int_equal(queries, before + 1);
}

static void a_burst_comes_to_an_end(void **state) {
  for (size_t block = 1; block < BLOCKS; block++)
    release(*state, block);
  for (size_t step = 0; step < 5000; step++) {
    add(*state, 1);
    release(*state, 1);
  }
  assert_in_range(queries, BLOCKS, 1001);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(a_steady_heap_is_surveyed_twenty_times_a_second, set_up,
                                      tear_down),
      cmocka_unit_test_setup_teardown(the_last_of_a_mass_of_frees_is_followed_by_a_survey, set_up,
                                      tear_down),
      cmocka_unit_test_setup_teardown(a_burst_comes_to_an_end, set_up, tear_down),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
