// The flight recorder: writes a snapshot in each period, when memory reaches a threshold, and after
// an OOM kill. For the draining thread.
#ifndef OUTPUTS_FLIGHT_FLIGHT_H
#define OUTPUTS_FLIGHT_FLIGHT_H

#include "src/base/worker.h"
#include "src/heap/heap.h"
#include "src/outputs/output_folder.h"

// Each is off at 0.
struct flight_options {
  uint64_t period, keep;
  uint64_t heap_threshold; // live bytes of all processes
  double limit_threshold;  // part of a cgroup's limit
};

struct flight_counts {
  uint64_t written, failed, oom_kills;
};

struct flight;

// The arguments must outlast the recorder. Says why if it fails, and returns NULL.
struct flight *flight_start(const struct flight_options *options, struct flight_counts *counts,
                            struct heap *heap, struct worker *worker,
                            const struct output_folder *folder);

// Call after each draining, and before the heap is tidied.
void flight_round(struct flight *flight, uint64_t now);

// Before the worker stops, so that the last OOM kills get their snapshots.
void flight_finish(struct flight *flight);

// After that, and after the worker has stopped.
void flight_stop(struct flight *flight);

#endif
