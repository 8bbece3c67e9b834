#include "bench/shim.h"

#include <benchmark/benchmark.h>
#include <cstdio>
#include <cstdlib>

struct bench_state {
  benchmark::State &state;
};

void bench_register(const bench *bench) {
  auto run = [function = bench->run](benchmark::State &state) {
    bench_state wrapped{state};
    function(&wrapped);
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library's registry owns it
  auto *added = benchmark::RegisterBenchmark(bench->name, run);
  for (int64_t argument : bench->arguments)
    if (argument != 0)
      added->Arg(argument);
  if (bench->threads > 1)
    added->Threads(1)->Threads(bench->threads);
  if (bench->starts_threads)
    added->MeasureProcessCPUTime()->UseRealTime();
  // A fixed count, for counting instructions.
  const char *iterations = bench->runs_once ? "1" : std::getenv("BENCH_ITERATIONS");
  if (iterations != nullptr)
    added->Iterations(std::strtoll(iterations, nullptr, 10));
}

bool bench_next(bench_state *state, int64_t iterations) {
  return state->state.KeepRunningBatch(iterations);
}

int64_t bench_argument(const bench_state *state) {
  return state->state.range(0);
}

int bench_thread(const bench_state *state) {
  return state->state.thread_index();
}

void bench_count(bench_state *state, const char *name, double value) {
  state->state.counters[name] = benchmark::Counter(value, benchmark::Counter::kAvgThreads);
}

void bench_fail(const char *reason) {
  std::fprintf(stderr, "benchmark failed: %s\n", reason);
  std::_Exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv))
    return EXIT_FAILURE;
  bench_register_all();
  return benchmark::RunSpecifiedBenchmarks() > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
