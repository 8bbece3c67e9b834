// How a finding or a doubt is told, for simulated programs of one call path.
#include "tests/statistical/simulation.h"
#include "tests/unit/unit.h"

// Of a server that leaks while it works, and then does nothing until the end.
static bool is_said_to_idle(double seconds, double idle_seconds) {
  struct simulation simulation, *run = &simulation;
  simulation_begin(run, 1, seconds);
  run->load = LOAD_THEN_IDLE;
  run->busy_share = 1 - idle_seconds / seconds;
  for (int step = 0; step < 2000; step++)
    simulate_block(run, step / 2000.0, step % 10 == 0 ? KEPT : step / 2000.0, 1);
  simulate_row(run, simulate_call(run, run->main, "leak"));
  struct analysis *analysis = analysis_new(run->recording, &(struct analysis_options){0});
  assert_int_equal(analysis->findings.list.count, 1);
  bool went_idle = analysis->findings.list.items->went_idle;
  analysis_free(analysis);
  simulation_end(run);
  return went_idle;
}

TEST(a_pause_before_the_end_is_not_idling) {
  assert_false(is_said_to_idle(6, 0.3));
  assert_false(is_said_to_idle(300, 10));
  assert_true(is_said_to_idle(6, 2));
  assert_true(is_said_to_idle(3000, 200));
}

// A store takes keys evenly. Towards the end, some of them replace old ones.
TEST(what_may_be_growing_is_not_called_a_plateau) {
  int doubts = 0;
  for (int replaced = 60; replaced < 90; replaced += 2) {
    struct simulation simulation, *run = &simulation;
    simulation_begin(run, 1, 60);
    for (int step = 0; step < 3000; step++) {
      double time = step / 3000.0;
      simulate_block(run, time, time < 0.3 && step * 37 % 100 < replaced ? 0.7 + time : KEPT, 1);
    }
    simulate_row(run, simulate_call(run, run->main, "store"));
    struct analysis *analysis = analysis_new(run->recording, &(struct analysis_options){0});
    if (analysis->findings.doubt == DOUBT_STILL_RISING) {
      assert_int_equal(analysis->sites.items[0]->judgement.verdict, UNKNOWN);
      doubts++;
    }
    analysis_free(analysis);
    simulation_end(run);
  }
  assert_true(doubts > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_pause_before_the_end_is_not_idling),
      cmocka_unit_test(what_may_be_growing_is_not_called_a_plateau),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
