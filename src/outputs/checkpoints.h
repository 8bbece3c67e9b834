// Saves the recording now and then, so that a kill leaves a recent state behind.
#ifndef OUTPUTS_CHECKPOINTS_H
#define OUTPUTS_CHECKPOINTS_H

#include "src/outputs/heap_job.h"
#include "src/outputs/output_folder.h"

// Idle when all zeros.
struct checkpoints {
  struct heap_job job;
  struct heap *heap;
  const struct output_folder *folder;
  uint64_t due, previous_cost;
  uint64_t saved_images; // `images_seen` at the last checkpoint; 0 if a process was running
  bool has_failed;
};

void checkpoints_tick(struct checkpoints *checkpoints, struct heap *heap, struct worker *worker,
                      const struct output_folder *folder);

#endif
