#include "src/outputs/regroup.h"
#include "tests/unit/unit.h"

static struct stack stack;

static void add(struct snapshot *snapshot, struct snapshot_process process, uint64_t block_size,
                uint64_t allocated, uint64_t live) {
  ARRAY_ADD(snapshot->rows, (struct snapshot_row){.stack = &stack,
                                                  .process = (uint32_t)snapshot->processes.count,
                                                  .block_size = block_size,
                                                  .allocated = {allocated, allocated * 100},
                                                  .live = {live, live * 100}});
  ARRAY_ADD(snapshot->processes, process);
}

// Checks that the difference is one row, and frees both snapshots.
static void assert_difference(struct snapshot *earlier, struct snapshot *later,
                              struct regrouping how, struct snapshot_process process,
                              int64_t allocated, int64_t live) {
  how.earlier = earlier;
  struct snapshot result = regroup(later, &how);
  assert_int_equal(result.rows.count, 1);
  const struct snapshot_row *row = &result.rows.items[0];
  assert_int_equal(result.processes.items[row->process].pid, process.pid);
  assert_string_equal(result.processes.items[row->process].name, process.name);
  assert_int_equal(row->allocated.bytes, allocated * 100);
  assert_int_equal(row->live.bytes, live * 100);
  regroup_free(&result);
  regroup_free(earlier);
  regroup_free(later);
}

TEST(freed_blocks_are_negative_in_a_difference) {
  struct snapshot earlier = {0}, later = {0};
  struct snapshot_process server = {7, "server"};
  add(&earlier, server, 100, 5, 5);
  add(&later, server, 100, 6, 2);
  assert_difference(&earlier, &later, (struct regrouping){.detail = DETAIL_FULL}, server, 1, -3);
}

TEST(a_process_that_is_summed_up_is_not_counted_again) {
  struct snapshot earlier = {0}, later = {0};
  add(&earlier, (struct snapshot_process){7, "worker"}, 100, 50, 0);
  add(&later, (struct snapshot_process){0, "worker"}, 112, 50, 0);
  add(&later, (struct snapshot_process){8, "worker"}, 100, 3, 0);
  assert_difference(&earlier, &later, (struct regrouping){.detail = DETAIL_ALLOCATED_BY_NAME},
                    (struct snapshot_process){0, "worker"}, 3, 0);
}

TEST(nor_is_one_that_loses_its_name) {
  struct snapshot earlier = {0}, later = {0};
  struct snapshot_process shared = {0, SHARED_SUM_NAME};
  add(&earlier, (struct snapshot_process){7, "job-4711"}, 100, 50, 9);
  add(&later, shared, 100, 52, 0);
  assert_difference(&earlier, &later,
                    (struct regrouping){DETAIL_ALL_BY_NAME, NULL, SUBTRACT_ALLOCATED}, shared, 2,
                    0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(freed_blocks_are_negative_in_a_difference),
      cmocka_unit_test(a_process_that_is_summed_up_is_not_counted_again),
      cmocka_unit_test(nor_is_one_that_loses_its_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
