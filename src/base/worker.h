// A thread that does slow work, so that the draining thread never waits.
#ifndef BASE_WORKER_H
#define BASE_WORKER_H

#include "src/base/loop.h"

// Embedded in its owner. Jobs run one at a time, in order. `done` may free the job; if there is
// none, `run` may.
struct job {
  void (*run)(struct job *job);  // on the worker's thread
  void (*done)(struct job *job); // afterwards, on the loop's thread; may be NULL
  struct job *next;
};

struct worker;

// NULL if a thread or descriptor cannot be created.
struct worker *worker_start(struct loop *loop);

// For jobs that have no `done`. Ends the program with a message if the thread cannot be created.
struct worker *worker_start_without_loop(void);

struct loop *worker_loop(const struct worker *worker);

// From any thread.
void worker_submit(struct worker *worker, struct job *job);

// Waits until the jobs submitted so far have run. Returns false if one of them is stuck, as on a
// file system that hangs: after two seconds the first time, and from then on at once.
bool worker_catch_up(struct worker *worker);

// Finishes every job first.
void worker_stop(struct worker *worker);

#endif
