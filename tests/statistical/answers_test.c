// How a finding or a doubt is told, for simulated programs of one call path.
#include <signal.h>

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

// Frees the simulation, and all but the plain figures of its first finding.
static struct findings judge(struct simulation *run, struct analysis_options options,
                             struct finding *first) {
  struct analysis *analysis = analysis_new(run->recording, &options);
  struct findings findings = {.answer = analysis->findings.answer,
                              .doubt = analysis->findings.doubt};
  if (first != NULL && analysis->findings.list.count > 0)
    *first = *analysis->findings.list.items;
  analysis_free(analysis);
  simulation_end(run);
  return findings;
}

static void keep_steadily(struct simulation *run, uint32_t stack, double from, double to) {
  for (int step = 0; step < 200; step++)
    simulate_block(run, from + (to - from) * step / 200, KEPT, 1);
  simulate_row(run, stack);
}

// As in a real run, its brief blocks are in no timeline, and only readings show them.
static struct findings rise_then_rest(double seconds, double rises_until, double works_until) {
  struct simulation simulation, *run = &simulation;
  simulation_begin(run, 1, seconds);
  keep_steadily(run, simulate_call(run, run->main, "fill"), 0, rises_until);
  for (int step = 0; step <= 100; step++)
    process_add_reading(
        run->recording->processes.items,
        (struct rss_reading){.time = (uint64_t)(seconds * step / 100 * SECOND),
                             .freed = (int64_t)(fmin(step / 100.0, works_until) * 9000) * SAMPLE});
  return judge(run, (struct analysis_options){0}, NULL);
}

TEST(work_with_brief_blocks_is_not_idling) {
  assert_int_equal(rise_then_rest(20, 0.6, 0.6).answer, ANSWER_GROWING);
  assert_int_equal(rise_then_rest(20, 0.6, 1).answer, ANSWER_BOUNDED);
  assert_int_equal(rise_then_rest(20, 0.35, 1).answer, ANSWER_BOUNDED);
}

static enum answer_kind fill_pools_then_use(double cores) {
  struct simulation simulation, *run = &simulation;
  simulation_begin(run, 1, 20);
  keep_steadily(run, simulate_call(run, run->main, "fill"), 0, 0.4);
  for (uint64_t second = 0; second <= 20; second++) {
    double cpu = 0.5 * fmin((double)second, 8) + cores * fmax((double)second - 8, 0);
    process_add_reading(
        run->recording->processes.items,
        (struct rss_reading){.time = second * SECOND, .cpu_time = (uint64_t)(cpu * SECOND)});
  }
  return judge(run, (struct analysis_options){0}, NULL).answer;
}

TEST(work_that_allocates_nothing_is_not_idling) {
  assert_int_equal(fill_pools_then_use(0.4), ANSWER_BOUNDED);
  assert_int_equal(fill_pools_then_use(0.01), ANSWER_GROWING);
}

TEST(a_long_rest_does_not_clear_the_work_before_it) {
  assert_int_equal(rise_then_rest(4000, 0.12, 0.12).answer, ANSWER_GROWING);
  assert_int_equal(rise_then_rest(30, 0.12, 0.12).doubt, DOUBT_STOPPED);
  assert_int_equal(rise_then_rest(10, 0.1, 0.1).answer, ANSWER_BOUNDED);
}

// Beside a process that holds `others` samples all along, one that fills its heap for a fifth of
// the run.
static struct recorded_process *add_child(struct simulation *run, double from, int64_t others,
                                          struct ending ending) {
  run->recording->processes.items[0].peak_bytes = others * SAMPLE;
  struct recorded_process *child = simulate_process(run, "child", from, from + 0.2);
  child->ending = ending;
  child->peak_bytes = (int64_t)200 * SAMPLE;
  keep_steadily(run, simulate_call(run, run->main, "fill"), 0, 1);
  return child;
}

static struct findings with_child(double from, int64_t others, struct ending ending) {
  struct simulation run;
  simulation_begin(&run, 1, 20);
  add_child(&run, from, others, ending);
  return judge(&run, (struct analysis_options){0}, NULL);
}

TEST(only_a_helper_that_has_exited_is_passed_over) {
  const struct ending exited = {ENDING_EXITED, 0};
  assert_int_equal(with_child(0.4, 1, exited).answer, ANSWER_BOUNDED);
  assert_int_equal(with_child(0.79, 100, exited).answer, ANSWER_BOUNDED);
  assert_int_equal(with_child(0.79, 1, exited).answer, ANSWER_GROWING); // what a wrapper waited for
  assert_int_equal(with_child(0.4, 100, (struct ending){ENDING_SIGNALLED, SIGKILL}).answer,
                   ANSWER_GROWING);
  assert_int_equal(with_child(0.8, 100, (struct ending){ENDING_NONE, 0}).doubt,
                   DOUBT_YOUNG_PROCESS);
}

TEST(a_life_is_measured_against_the_time_that_is_judged) {
  struct simulation run;
  simulation_begin(&run, 1, 20);
  add_child(&run, 0.4, 100, (struct ending){ENDING_EXITED, 0});
  assert_int_equal(
      judge(&run, (struct analysis_options){.from = 8 * SECOND, .to = 13 * SECOND}, NULL).answer,
      ANSWER_GROWING);
}

TEST(a_collector_remembers_a_program_that_grew_but_not_its_helpers) {
  for (int is_helper = 0; is_helper < 2; is_helper++) {
    struct simulation run;
    simulation_begin(&run, 1, 20);
    run.recording->processes.items[0].is_command = false;
    add_child(&run, 0.1, 100, (struct ending){ENDING_EXITED, 0})->has_no_profiled_parent =
        !is_helper;
    assert_int_equal(judge(&run, (struct analysis_options){0}, NULL).answer,
                     is_helper ? ANSWER_BOUNDED : ANSWER_GROWING);
  }
}

TEST(the_rates_of_a_crash_loop_do_not_add_up) {
  struct simulation run;
  struct finding finding = {0};
  simulation_begin(&run, 1, 20);
  for (int round = 0; round < 5; round++)
    add_child(&run, round * 0.2, 100, (struct ending){ENDING_OOM_KILLED, SIGKILL});
  judge(&run, (struct analysis_options){0}, &finding);
  assert_int_equal(finding.process_count, 5);
  assert_in_range(finding.rate.bytes_per_second / SAMPLE, 45, 55);
}

static uint32_t generated_call(struct simulation *run, uint32_t caller, const char *name) {
  struct frame frame = {FRAME_JIT, .line_count = 1,
                        .lines = &(struct source_line){name, name, "", 0}};
  return recording_add_stack(run->recording, caller, recording_add_frame(run->recording, &frame));
}

TEST(a_leak_is_dated_from_before_its_code_was_compiled) {
  struct simulation simulation, *run = &simulation;
  struct finding finding = {0};
  simulation_begin(run, 1, 20);
  const char *const tiers[] = {"Interpreter", "void Shop.keep()"};
  for (int tier = 0; tier < 2; tier++)
    keep_steadily(run,
                  simulate_call(run, generated_call(run, EMPTY_STACK, tiers[tier]), "lib_allocate"),
                  tier * 0.5, tier * 0.5 + 0.5);
  judge(run, (struct analysis_options){0}, &finding);
  assert_in_range(finding.grown.bytes / SAMPLE, 380, 400);
}

TEST(a_moment_inside_realloc_is_no_fall) {
  struct simulation simulation, *run = &simulation;
  simulation_begin(run, 1, 10);
  run->block_size = 1 << 30;
  for (int step = 0; step < 1000; step++)
    if (step != 599 && step != 600)
      simulate_block(run, step / 1000.0, step == 999 ? KEPT : (step + 1) / 1000.0, 0.1 * step + 1);
  simulate_row(run, simulate_call(run, run->main, "append"));
  assert_int_equal(judge(run, (struct analysis_options){0}, NULL).answer, ANSWER_GROWING);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_pause_before_the_end_is_not_idling),
      cmocka_unit_test(what_may_be_growing_is_not_called_a_plateau),
      cmocka_unit_test(work_with_brief_blocks_is_not_idling),
      cmocka_unit_test(a_long_rest_does_not_clear_the_work_before_it),
      cmocka_unit_test(only_a_helper_that_has_exited_is_passed_over),
      cmocka_unit_test(a_life_is_measured_against_the_time_that_is_judged),
      cmocka_unit_test(a_collector_remembers_a_program_that_grew_but_not_its_helpers),
      cmocka_unit_test(a_moment_inside_realloc_is_no_fall),
      cmocka_unit_test(work_that_allocates_nothing_is_not_idling),
      cmocka_unit_test(the_rates_of_a_crash_loop_do_not_add_up),
      cmocka_unit_test(a_leak_is_dated_from_before_its_code_was_compiled),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
