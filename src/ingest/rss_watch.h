// Measures each process's resident memory on a worker thread, within about 1.2% of a core.
#ifndef INGEST_RSS_WATCH_H
#define INGEST_RSS_WATCH_H

#include "src/base/worker.h"

struct host_set;

// Ready once `worker` is set.
struct rss_watch {
  struct worker *worker;
  struct survey_job *job; // the one under way, or NULL
  uint64_t paused_until;  // no job starts before then, which keeps the CPU use within its share
  size_t next_host;
};

// Call at the end of each round, which began at `now`.
void rss_watch_round(struct host_set *set, uint64_t now);

void rss_watch_close(struct rss_watch *watch);

#endif
