// The resolving thread, which does the slow work so that the draining thread never waits.
#ifndef BASE_WORKER_H
#define BASE_WORKER_H

#include "src/base/loop.h"

// Embedded in its owner. Jobs run one at a time, in order.
struct job {
  void (*run)(struct job *job);  // on the resolving thread
  void (*done)(struct job *job); // afterwards, on the draining thread; may free the job
  struct job *next;
};

struct worker;

// NULL if there is no thread or descriptor to be had.
struct worker *worker_start(struct loop *loop);

void worker_submit(struct worker *worker, struct job *job);

// Finishes every job first. The calling thread may then resolve addresses itself.
void worker_stop(struct worker *worker);

#endif
