#include "src/outputs/unprofiled_scan.h"

#include <string.h>
#include <unistd.h>

#include "src/base/clock.h"

#define SHORTEST_PAUSE (200 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND)

// However many threads there are, scanning takes at most 1/PAUSE_PER_COST of a core.
enum { PAUSE_PER_COST = 500 };

static void count(struct job *job) {
  struct unprofiled_scan *scan = OWNER_OF(job, struct unprofiled_scan, job);
  uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
  descendants_find(&scan->found, &scan->outsiders);
  scan->cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void compare(struct job *job) {
  struct unprofiled_scan *scan = OWNER_OF(job, struct unprofiled_scan, job);
  pid_list unknown = {0};
  ARRAY_EACH(process, scan->found) {
    if (heap_find_pid(scan->heap, process->pid) != NULL)
      continue;
    ARRAY_ADD(unknown, process->pid);
    struct unprofiled_process unprofiled = {.pid = process->pid};
    memcpy(unprofiled.name, process->name, sizeof process->name);
    if (pid_list_has(&scan->suspects, process->pid))
      heap_note_unprofiled(scan->heap, &unprofiled);
  }
  free(scan->suspects.items);
  scan->suspects = unknown;
  uint64_t now = clock_now(), pause = min_u64((now - scan->heap->start_time) / 8, LONGEST_PAUSE);
  scan->due = now + max_u64(max_u64(pause, SHORTEST_PAUSE), scan->cost * PAUSE_PER_COST);
  scan->is_under_way = false;
}

void unprofiled_scan_start(struct unprofiled_scan *scan, struct heap *heap, pid_t command) {
  if (!proc_has_our_pids())
    return;
  *scan = (struct unprofiled_scan){.job = {.run = count, .done = compare}, .heap = heap};
  children_find(&scan->outsiders, getpid(), &(pid_list){.items = &command, .count = 1});
}

void unprofiled_scan_tick(struct unprofiled_scan *scan, struct worker *worker) {
  if (scan->heap == NULL || scan->is_under_way || clock_now() < scan->due)
    return;
  scan->is_under_way = true;
  worker_submit(worker, &scan->job);
}

void unprofiled_scan_close(struct unprofiled_scan *scan) {
  free(scan->outsiders.items);
  free(scan->found.items);
  free(scan->suspects.items);
}
