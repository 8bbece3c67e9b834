// The findings of running processes, as metrics. They take a copy of the heap, so they are made
// only for a scraper, and no more often than the collector can afford.
#ifndef OUTPUTS_HTTP_FINDING_METRICS_H
#define OUTPUTS_HTTP_FINDING_METRICS_H

#include "src/outputs/heap_job.h"

// All zeros has none yet. For the draining thread.
struct finding_metrics {
  struct heap_job job;
  char *text, *next_text;
  uint64_t started_at, fresh_until;
};

// Has them made anew if they are old. Returns whether a scraper should wait for that.
bool finding_metrics_refresh(struct finding_metrics *metrics, struct heap *heap,
                             struct worker *worker);

// Call once the worker has stopped.
void finding_metrics_clear(struct finding_metrics *metrics);

#endif
