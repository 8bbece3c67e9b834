// Google Benchmark for C.
#ifndef BENCH_SHIM_H
#define BENCH_SHIM_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct bench_state;

struct bench {
  const char *name;
  void (*run)(struct bench_state *);
  int64_t arguments[5]; // one benchmark for each, up to the first 0
  int threads;          // if above 1, also run on this many threads at once
  bool starts_threads;  // count the CPU time of the whole process
  bool runs_once;       // the function does a fixed amount of work in a single iteration
};

// Each program defines this, and registers its benchmarks in it.
void bench_register_all(void);
void bench_register(const struct bench *bench);

// Times the loop `while (bench_next(state, n))`, whose body does n iterations.
bool bench_next(struct bench_state *state, int64_t iterations);

int64_t bench_argument(const struct bench_state *state);
int bench_thread(const struct bench_state *state);

// Reports a figure beside the times.
void bench_count(struct bench_state *state, const char *name, double value);

// Ends the program, since a figure from a broken run must not be reported.
__attribute__((noreturn)) void bench_fail(const char *reason);

// Keeps the compiler from dropping the work that gave `value`.
static inline void bench_use(const void *value) {
  __asm__ volatile("" : : "r"(value) : "memory");
}

#ifdef __cplusplus
}
#endif

#endif
