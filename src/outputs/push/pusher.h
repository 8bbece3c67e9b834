// Takes a profile for the sender in each period. For the draining thread.
#ifndef OUTPUTS_PUSH_PUSHER_H
#define OUTPUTS_PUSH_PUSHER_H

#include "src/base/worker.h"
#include "src/heap/heap.h"
#include "src/outputs/push/sender.h"

struct pusher;

// The arguments must outlast the pusher. Says why if it fails, and returns NULL.
struct pusher *pusher_start(const struct push_settings *settings, struct push_counts *counts,
                            struct heap *heap);

void pusher_round(struct pusher *pusher, struct worker *worker, uint64_t now);

// After the worker has stopped. Pushes what happened since the last period, if anything ever did.
void pusher_stop(struct pusher *pusher);

#endif
