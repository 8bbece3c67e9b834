// Saves the recording now and then, so that a kill leaves a recent state behind.
#ifndef OUTPUTS_CHECKPOINTS_H
#define OUTPUTS_CHECKPOINTS_H

#include "src/outputs/output_folder.h"
#include "src/outputs/recording_job.h"

// Counting thread stacks is slow too, so it goes along with each checkpoint.
struct stack_count {
  struct host_identity identity;
  int64_t threads, bytes;
};

// Idle when all zeros.
struct checkpoints {
  struct recording_job job;
  struct heap *heap;
  const struct output_folder *folder;
  ARRAY(struct stack_count) stacks;
  uint64_t due, previous_cost;
  uint64_t saved_images; // how many had been seen, if all had ended at the last checkpoint
  bool has_failed;
};

void checkpoints_tick(struct checkpoints *checkpoints, struct heap *heap, struct worker *worker,
                      const struct output_folder *folder);

#endif
