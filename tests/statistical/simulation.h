// Makes the recording of a program that never ran. Amounts are in samples. Time runs from 0 to 1,
// and is counted in work done, so that any shape can be put under any load.
#ifndef TESTS_STATISTICAL_SIMULATION_H
#define TESTS_STATISTICAL_SIMULATION_H

#include "src/analysis/analysis.h"

enum { SAMPLE = 512 << 10, KEPT = 2 };

enum load { LOAD_EVEN, LOAD_RISING, LOAD_FALLING, LOAD_THEN_IDLE, LOAD_IN_WAVES, LOAD_AFTER_IDLE };

struct simulation {
  uint64_t seed;
  struct recording *recording;
  enum load load;
  double busy_share; // of the time, for the loads that idle
  bool frees_at_exit;
  uint32_t process, main;       // the one that blocks go to, and the stack of main()
  int64_t block_size;           // of the rows to come
  enum row_kind kind;           // likewise
  ARRAY(struct cohort) cohorts; // since the last row
};

// With one process, which is the command.
void simulation_begin(struct simulation *run, uint64_t seed, double seconds);
// Frees it all, and the recording.
void simulation_end(struct simulation *run);

// Blocks go to this one from now on, and their times are parts of its life.
struct recorded_process *simulate_process(struct simulation *run, const char *name, double from,
                                          double to);

// A function whose name starts with "lib_" is in an installed library.
PRINTF_LIKE(3)
uint32_t simulate_call(struct simulation *run, uint32_t caller, const char *name, ...);

// `died` is KEPT for a block that is never freed.
void simulate_block(struct simulation *run, double born, double died, double samples);

// Puts the blocks since the last row under this stack.
void simulate_row(struct simulation *run, uint32_t stack);

double uniform(struct simulation *run, double low, double high);
double log_uniform(struct simulation *run, double low, double high);
double exponential(struct simulation *run, double mean);

// The times at which a steady stream of allocations is sampled.
// NOLINTBEGIN(bugprone-macro-parentheses): `time` is a declarator
#define EACH_SAMPLE(time, from, to, rate)                                                          \
  for (double time = (from); (time += exponential(run, 1.0 / (rate))) < (to);)
// NOLINTEND(bugprone-macro-parentheses)

#endif
