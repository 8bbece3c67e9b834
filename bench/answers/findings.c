// Times the whole analysis of a simulated program with 65,000 stacks, ten of which leak.
#include <stdio.h>

#include "src/base/clock.h"
#include "tests/statistical/shapes.h"

enum { STACKS = 65000, LEAKS = 10, DEPTH = 8, BRANCHES = 4 };

int main(void) {
  struct simulation run;
  simulation_begin(&run, 1, 600);
  const struct shape *shape = known_shapes.bounded;
  for (int number = 0; number < STACKS; number++) {
    uint32_t stack = run.main;
    for (int level = 0, rest = number; level < DEPTH; level++, rest /= BRANCHES)
      stack = simulate_call(&run, stack, "level_%d_%d", level, rest % BRANCHES);
    shape = shape[1].name != NULL ? shape + 1 : known_shapes.bounded;
    if (number % (STACKS / LEAKS) == 0)
      known_shapes.leaks->make(&run, simulate_call(&run, stack, "leak_%d", number), 100);
    else
      shape->make(&run, stack, 4);
  }
  uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
  struct analysis *analysis = analysis_new(run.recording, &(struct analysis_options){0});
  printf("%zu stacks with samples, %zu findings: %.2f s (target: 1 s)\n", run.recording->rows.count,
         analysis->findings.list.count,
         (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / SECOND);
  analysis_free(analysis);
  simulation_end(&run);
  return 0;
}
