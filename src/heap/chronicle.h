// Keeps, beside a process's figures, how they came about: the history of each tally's `charged`
// bytes, and the process's RSS. A recording is made from these.
#ifndef HEAP_CHRONICLE_H
#define HEAP_CHRONICLE_H

#include "src/model/footprint.h"

struct process;
struct sample;

struct chronicle {
  uint64_t since;   // when the process was first seen; the other times count from here
  uint64_t horizon; // no later than now, and no earlier than any time in the histories
  struct footprint footprint;
};

// For a process that started at `start_time` and has just connected.
struct chronicle chronicle_begin(uint64_t start_time, uint64_t collector_start);

// `bytes` is the sample's weight.
void chronicle_charge(struct process *process, const struct sample *sample, uint64_t bytes);
void chronicle_discharge(struct process *process, const struct sample *sample, uint64_t bytes);
void chronicle_note_free(struct process *process, const struct sample *sample, uint64_t bytes);

// Reads the process's RSS, and returns how long to wait before doing so again.
uint64_t chronicle_measure(struct process *process, uint64_t now);

#endif
