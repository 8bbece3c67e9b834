// Differences, budgets and series keep every total, whatever moves between rows.
#include "src/model/merge.h"

#include "src/base/gzip.h"
#include "src/model/ended.h"
#include "src/model/pprof.h"
#include "src/outputs/series.h"
#include "tests/unit/unit.h"

// Stack 0 stands for the other stacks.
static void add(struct recording *recording, struct recorded_process process, uint64_t stack,
                int64_t allocated, int64_t live) {
  char name[64];
  snprintf(name, sizeof name, "a_function_with_a_name_of_some_length_%lu", stack);
  struct source_line line = {name, name, "source/file.c", 1};
  uint32_t frame = recording_add_frame(
      recording, &(struct frame){.address = stack, .line_count = 1, .lines = &line});
  size_t count = recording->processes.count;
  bool is_same = count > 0 && recording->processes.items[count - 1].pid == process.pid &&
                 strcmp(recording->processes.items[count - 1].name, process.name) == 0;
  struct row row = {.process = is_same ? count - 1 : recording_add_process(recording, &process),
                    .stack = stack == 0 ? recording_other_stacks(recording)
                                        : recording_add_stack(recording, EMPTY_STACK, frame),
                    .amounts = {[ALLOCATED] = {allocated, allocated * 100},
                                [LIVE] = {live, live * 100},
                                [AT_EXIT] = {live, live * 100}}};
  recording_add_row(recording, &row);
}

static struct recorded_process named(int32_t pid, const char *name) {
  return (struct recorded_process){.pid = pid, .name = name};
}

// Takes over `recording`.
static struct recording *by_name(struct recording *recording) {
  struct recording *result = recording_new();
  struct merge merge = merge_begin(result, DETAIL_BY_NAME);
  merge_recording(&merge, recording, &(struct merge_part){0});
  merge_end(&merge);
  recording_free(recording);
  return result;
}

// Checks that the difference is one row, and frees both.
static void assert_difference(struct recording *earlier, struct recording *later,
                              enum detail detail, const char *name, int64_t allocated,
                              int64_t live) {
  recording_subtract(later, earlier, detail, 1U << AT_EXIT);
  assert_int_equal(later->rows.count, 1);
  assert_string_equal(row_process(later, later->rows.items)->name, name);
  assert_int_equal(recording_total(later, ALLOCATED).bytes, allocated * 100);
  assert_int_equal(recording_total(later, LIVE).bytes, live * 100);
  recording_free(earlier);
  recording_free(later);
}

TEST(freed_blocks_are_negative_in_a_difference) {
  struct recording *earlier = recording_new(), *later = recording_new();
  add(earlier, named(7, "server"), 1, 5, 5);
  add(later, named(7, "server"), 1, 6, 2);
  assert_difference(earlier, later, DETAIL_NO_TIMELINES, "server", 1, -3);
}

TEST(and_so_are_those_of_a_process_that_has_ended) {
  struct recording *earlier = recording_new(), *later = recording_new();
  add(earlier, named(7, "server"), 1, 5, 5);
  add(later, named(7, "server"), 1, 6, 2);
  later->processes.items[0].ending.how = ENDING_EXITED;
  assert_difference(earlier, later, DETAIL_NO_TIMELINES, "server", 1, -5);
}

TEST(a_process_that_is_summed_up_is_not_counted_again) {
  struct recording *earlier = recording_new(), *later = recording_new();
  add(earlier, named(7, "worker"), 1, 50, 0);
  add(later, named(0, "worker"), 1, 50, 0);
  later->processes.items[0].ending.how = ENDING_UNKNOWN;
  add(later, named(8, "worker"), 1, 3, 1);
  assert_difference(by_name(earlier), by_name(later), DETAIL_BY_NAME, "worker", 3, 1);
}

TEST(nor_is_one_that_loses_its_name_or_its_stack) {
  struct recording *earlier = recording_new(), *later = recording_new();
  add(earlier, named(7, "job-4711"), 1, 50, 0);
  add(later, named(0, OTHER_NAME), 1, 52, 0);
  assert_difference(by_name(earlier), by_name(later), DETAIL_BY_NAME, OTHER_NAME, 2, 0);
  earlier = recording_new(), later = recording_new();
  add(earlier, named(7, "job"), 1, 50, 0);
  add(later, named(7, "job"), 0, 52, 0);
  assert_difference(by_name(earlier), by_name(later), DETAIL_BY_NAME, "job", 2, 0);
}

static void assert_fits_a_server(const struct recording *recording) {
  size_t size;
  void *file = pprof_encode(recording, &(struct pprof_options){.inuse = LIVE}, &size);
  assert_in_range(gzip_stated_size(file, size), 500000, 1600000);
  assert_true(recording->rows.count < 16000);
  free(file);
}

// Each scrape has new stacks, and has lost the idle stacks of the one before.
TEST(scraped_counters_never_fall_and_keep_the_totals) {
  enum { STACKS = 20000 };
  struct recording *served = recording_new(), *previous = NULL;
  for (int64_t scrape = 0; scrape < 3; scrape++) {
    struct recording *now = recording_new();
    add(now, named(7, "server"), 0, scrape * STACKS, 0);
    for (int64_t i = 1; i <= STACKS; i++)
      add(now, named(7, "server"), scrape * STACKS + i, 1, i == STACKS ? 1000 : 1);
    now = by_name(now);
    struct recording *profile = series_counters(now, served);
    assert_fits_a_server(profile);
    size_t largest = 0;
    ARRAY_EACH(row, profile->rows)
      largest += row->amounts[LIVE].objects == 1000 &&
                 recording_frame(profile, row->stack)->kind == FRAME_NATIVE;
    assert_int_equal(largest, 1);
    for (enum measure measure = ALLOCATED; measure <= LIVE; measure++)
      assert_int_equal(recording_total(profile, measure).bytes,
                       recording_total(now, measure).bytes);
    if (previous != NULL) {
      recording_subtract(previous, profile, DETAIL_NO_TIMELINES, 0);
      ARRAY_EACH(row, previous->rows)
        assert_true(row->amounts[ALLOCATED].bytes <= 0);
    }
    recording_free(previous);
    recording_free(now);
    previous = profile;
  }
  recording_free(previous);
  recording_free(served);
}

TEST(ended_processes_keep_their_totals_within_any_budget) {
  for (size_t budget = 256 << 10; budget <= 16 << 20; budget *= 4) {
    struct recording *ended = recording_new();
    for (int32_t pid = 1; pid <= 1000; pid++) {
      char name[16];
      snprintf(name, sizeof name, "job-%d", pid);
      for (uint64_t stack = 1; stack <= 20; stack++)
        add(ended, named(pid, name), (uint64_t)pid * 20 + stack, 3, 1);
      ended->processes.items[pid - 1].ending.how = ENDING_EXITED;
      recording_add_gap(ended, &(struct gap){GAP_LOST_EVENTS, pid, 0, name, 2, NULL});
      recording_add_gap(ended, &(struct gap){GAP_LOST_CHILDREN, pid, 0, name, 1, NULL});
    }
    ended = ended_keep_within(ended, budget);
    assert_true(recording_memory(ended) <= budget);
    assert_int_equal(recording_total(ended, ALLOCATED).objects, 60000);
    assert_int_equal(recording_total(ended, AT_EXIT).objects, 20000);
    assert_int_equal(recording_lost_events(ended), 2000);
    assert_int_equal(recording_unfollowed_processes(ended), 1000);
    recording_free(ended);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(freed_blocks_are_negative_in_a_difference),
      cmocka_unit_test(and_so_are_those_of_a_process_that_has_ended),
      cmocka_unit_test(a_process_that_is_summed_up_is_not_counted_again),
      cmocka_unit_test(nor_is_one_that_loses_its_name_or_its_stack),
      cmocka_unit_test(scraped_counters_never_fall_and_keep_the_totals),
      cmocka_unit_test(ended_processes_keep_their_totals_within_any_budget),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
