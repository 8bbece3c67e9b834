#include "tests/statistical/simulation.h"

#include <stdarg.h>
#include <string.h>

#include "src/common/hash.h"

double uniform(struct simulation *run, double low, double high) {
  return low + (high - low) * ((double)(hash_mix(run->seed += HASH_GOLDEN) >> 11) + 0.5) * 0x1p-53;
}

double log_uniform(struct simulation *run, double low, double high) {
  return exp(uniform(run, log(low), log(high)));
}

double exponential(struct simulation *run, double mean) {
  return -mean * log(uniform(run, 0, 1));
}

struct recorded_process *simulate_process(struct simulation *run, const char *name, double from,
                                          double to) {
  double whole = (double)run->recording->duration;
  uint64_t duration = (uint64_t)((to - from) * whole);
  run->process = recording_add_process(
      run->recording, &(struct recorded_process){.pid = 100 + (int)run->recording->processes.count,
                                                 .name = name,
                                                 .command = name,
                                                 .ending = {ENDING_EXITED, 0},
                                                 .start = (int64_t)(from * whole),
                                                 .duration = duration,
                                                 .tick = longest_tick(duration, 0),
                                                 .interval = SAMPLE});
  return &run->recording->processes.items[run->process];
}

void simulation_begin(struct simulation *run, uint64_t seed, double seconds) {
  *run =
      (struct simulation){.seed = hash_mix(seed), .recording = recording_new(), .block_size = 64};
  run->recording->duration = (uint64_t)(seconds * SECOND);
  run->recording->interval = SAMPLE;
  simulate_process(run, "app", 0, 1)->is_command = true;
  run->main = simulate_call(run, EMPTY_STACK, "main");
}

void simulation_end(struct simulation *run) {
  recording_free(run->recording);
  free(run->cohorts.items);
}

uint32_t simulate_call(struct simulation *run, uint32_t caller, const char *name, ...) {
  char function[64];
  va_list arguments;
  va_start(arguments, name);
  vsnprintf(function, sizeof function, name, arguments);
  va_end(arguments);
  bool is_installed = strncmp(function, "lib_", strlen("lib_")) == 0;
  struct module module = {.path = is_installed ? "/usr/lib/libother.so" : "/app",
                          .is_executable = !is_installed};
  struct frame frame = {.module = recording_add_module(run->recording, &module),
                        .address = hash_bytes(function, strlen(function)),
                        .line_count = 1,
                        .lines = &(struct source_line){function, "", "app.c", 1}};
  return recording_add_stack(run->recording, caller, recording_add_frame(run->recording, &frame));
}

// When so much of the work is done.
static double time_of(const struct simulation *run, double work) {
  switch (run->load) {
  case LOAD_RISING: // to four times what it was
    return (sqrt(1 + 15 * work) - 1) / 3;
  case LOAD_FALLING:
    return 1 - (sqrt(1 + 15 * (1 - work)) - 1) / 3;
  case LOAD_THEN_IDLE:
    return work * run->busy_share;
  case LOAD_IN_WAVES:
    return work + 0.7 * sin(6 * M_PI * work) / (6 * M_PI);
  case LOAD_AFTER_IDLE:
    return work < 0.02 ? work : 1 - (1 - work) * run->busy_share;
  case LOAD_EVEN:
    break;
  }
  return work;
}

void simulate_block(struct simulation *run, double born, double died, double samples) {
  uint64_t duration = run->recording->processes.items[run->process].duration;
  double working = (run->frees_at_exit ? 0.95 : 1) * (double)duration;
  if (born >= 1)
    return;
  struct cohort cohort = {tick_start((uint64_t)(time_of(run, born) * working), duration, 0),
                          STILL_LIVE, (int64_t)(samples * SAMPLE)};
  if (died < 1)
    cohort.died = tick_start((uint64_t)(time_of(run, fmax(born, died)) * working), duration, 0);
  else if (run->frees_at_exit)
    cohort.died = tick_start((uint64_t)(uniform(run, 0.95, 1) * (double)duration), duration, 0);
  ARRAY_ADD(run->cohorts, cohort);
}

void simulate_row(struct simulation *run, uint32_t stack) {
  struct row row = {
      .process = run->process, .stack = stack, .block_size = run->block_size, .kind = run->kind};
  if (run->cohorts.count == 0)
    return;
  ARRAY_EACH(cohort, run->cohorts) {
    row.amounts[ALLOCATED].bytes += cohort->bytes;
    row.amounts[LIVE].bytes += cohort->died == STILL_LIVE ? cohort->bytes : 0;
  }
  row.amounts[AT_EXIT] = row.amounts[AT_PEAK] = row.amounts[LIVE];
  row.timeline = timeline_of_cohorts(run->cohorts.items, run->cohorts.count);
  recording_add_row(run->recording, &row);
  timeline_release(row.timeline);
  run->cohorts.count = 0;
}
