#include "src/model/timeline.h"

#include "src/model/process.h"
#include "tests/unit/unit.h"

#define TWO_WEEKS (14 * 86400 * SECOND)

// Blocks come at an even pace and a random one goes. Fills `blocks` with their true lives.
static struct timeline *churn(struct cohort *blocks, size_t count, uint64_t duration,
                              uint64_t seed) {
  struct timeline *timeline = NULL;
  for (size_t i = 0; i < count; i++) {
    uint64_t now = duration / count * (i + 1);
    blocks[i] = (struct cohort){now, STILL_LIVE, (int64_t)(1 + next_random(&seed) % 1000)};
    timeline_add(&timeline, now, blocks[i].bytes);
    struct cohort *victim = &blocks[next_random(&seed) % (i + 1)];
    if (victim->died == STILL_LIVE)
      timeline_remove(&timeline, victim->born, victim->died = now, victim->bytes);
  }
  return timeline;
}

// The bytes that are live at both edges.
static int64_t live_at(const struct cohort *cohorts, size_t count, uint64_t from, uint64_t to) {
  int64_t live = 0;
  for (const struct cohort *cohort = cohorts; cohort < cohorts + count; cohort++)
    live += cohort->born < from && to <= cohort->died ? cohort->bytes : 0;
  return live;
}

TEST(timelines_are_exact_at_every_edge_and_bounded_however_long_the_run) {
  enum { BLOCKS = 50000 };
  static struct cohort blocks[BLOCKS];
  for (uint64_t duration = 2 * SECOND; duration < 10 * TWO_WEEKS; duration *= 30) {
    struct timeline *timeline = churn(blocks, BLOCKS, duration, duration);
    assert_true(timeline->count < 15000);
    assert_in_range(duration / longest_tick(duration, 0), LONGEST_TICKS / 2, LONGEST_TICKS - 1);
    size_t edges = 0;
    for (uint64_t edge = duration; edge > 0; edge--, edges++) {
      edge = tick_start(edge, duration, 0);
      for (int to_the_end = 0; to_the_end < 2; to_the_end++) {
        uint64_t to = to_the_end ? STILL_LIVE : edge;
        assert_int_equal(live_at(timeline->cohorts, timeline->count, edge, to),
                         live_at(blocks, BLOCKS, edge, to));
      }
      edge += edge == 0;
    }
    assert_in_range(edges, LONGEST_TICKS / 2, 3 * LONGEST_TICKS);
    timeline_release(timeline);
  }
}

TEST(the_last_minutes_of_two_weeks_stay_sharp) {
  for (uint64_t age = SECOND; age < 3600 * SECOND; age += age / 3) {
    uint64_t time = TWO_WEEKS - age;
    assert_true(time - tick_start(time, TWO_WEEKS, 0) <= age / 7);
  }
}

TEST(a_failed_realloc_leaves_no_trace) {
  struct timeline *timeline = NULL;
  timeline_add(&timeline, SECOND, 100);
  timeline_remove(&timeline, SECOND, 9 * SECOND - 1, 100);
  timeline_restore(&timeline, SECOND, 9 * SECOND, 100);
  assert_int_equal(timeline->count, 1);
  assert_true(timeline->cohorts[0].bytes == 100 && timeline->cohorts[0].died == STILL_LIVE);
  timeline_release(timeline);
}

TEST(bytes_of_unknown_birth_leave_by_age) {
  struct timeline *timeline = NULL;
  timeline_add(&timeline, SECOND, 100);
  timeline_add(&timeline, 2 * SECOND, 50);
  timeline_add(&timeline, 3 * SECOND, 7);
  timeline_remove_oldest(&timeline, 9 * SECOND, 120);
  timeline_remove_youngest(&timeline, 9 * SECOND, 8);
  const struct cohort *last = &timeline->cohorts[timeline->count - 1];
  assert_true(last->bytes == 29 && last->died == STILL_LIVE);
  assert_in_range(last->born, SECOND + 1, 2 * SECOND);
  timeline_release(timeline);
}

TEST(a_shared_timeline_does_not_change) {
  struct timeline *timeline = NULL;
  timeline_add(&timeline, SECOND, 100);
  struct timeline *shared = timeline_share(timeline);
  timeline_remove(&timeline, SECOND, 2 * SECOND, 100);
  assert_true(shared->cohorts[0].died == STILL_LIVE && timeline->cohorts[0].died != STILL_LIVE);
  timeline_release(shared);
  timeline_release(timeline);
}

TEST(many_small_timelines_merge_exactly_and_their_blocks_can_still_be_freed) {
  enum { PARTS = 200, EACH = 10 };
  static struct cohort blocks[PARTS * EACH];
  const uint64_t duration = 600 * SECOND, tick = longest_tick(duration, 0);
  struct timeline *sum = NULL;
  for (size_t part = 0; part < PARTS; part++) {
    struct timeline *small = churn(blocks + part * EACH, EACH, duration - part * SECOND, part + 1);
    timeline_coarsen(&small, duration, 0);
    timeline_merge(&sum, small);
    timeline_release(small);
  }
  for (struct cohort *block = blocks; block < blocks + COUNT_OF(blocks); block++)
    if (block->died == STILL_LIVE)
      timeline_remove(&sum, block->born, block->died = duration, block->bytes);
  for (uint64_t edge = 0; edge <= duration + tick; edge += tick)
    assert_int_equal(live_at(sum->cohorts, sum->count, edge, edge),
                     live_at(blocks, COUNT_OF(blocks), edge, edge));
  timeline_release(sum);
}

TEST(readings_keep_the_last_of_each_tick) {
  struct recorded_process process = {0};
  for (uint64_t time = SECOND; time <= TWO_WEEKS; time += SECOND)
    process_add_reading(&process, (struct rss_reading){.time = time});
  assert_true(process.readings.count <= 4 * (size_t)LONGEST_TICKS);
  uint64_t tick = longest_tick(TWO_WEEKS, 0), edge = tick;
  ARRAY_EACH(reading, process.readings)
    edge += reading->time == (edge - 1) / SECOND * SECOND ? tick : 0;
  assert_true(edge > TWO_WEEKS);
  free(process.readings.items);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(timelines_are_exact_at_every_edge_and_bounded_however_long_the_run),
      cmocka_unit_test(the_last_minutes_of_two_weeks_stay_sharp),
      cmocka_unit_test(a_failed_realloc_leaves_no_trace),
      cmocka_unit_test(bytes_of_unknown_birth_leave_by_age),
      cmocka_unit_test(a_shared_timeline_does_not_change),
      cmocka_unit_test(many_small_timelines_merge_exactly_and_their_blocks_can_still_be_freed),
      cmocka_unit_test(readings_keep_the_last_of_each_tick),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
