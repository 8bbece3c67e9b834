#include "src/outputs/checkpoints.h"

#include <errno.h>
#include <string.h>

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/text.h"
#include "src/model/recording_file.h"

#define SHORTEST_PAUSE SECOND
#define LONGEST_PAUSE (10 * SECOND)

// However large the recording, checkpoints take at most 1/PAUSE_PER_COST of a core.
enum { PAUSE_PER_COST = 100 };

static void save(struct heap_job *job, struct recording *recording) {
  struct checkpoints *checkpoints = OWNER_OF(job, struct checkpoints, job);
  recording->finished = false;
  size_t size;
  void *data = recording_encode(recording, &size);
  int result = output_folder_write(checkpoints->folder, RECORDING_FILE, data, size);
  if (result == -ENOENT && !checkpoints->has_failed)
    say("%s has been removed.\nIt will be made again at the end; until then a kill loses the "
        "recording.",
        checkpoints->folder->path);
  else if (result != 0 && !checkpoints->has_failed)
    say("cannot save a checkpoint in %s: %s.\nMake room there, or a kill will lose the recording.",
        checkpoints->folder->path, strerror(-result));
  checkpoints->has_failed = result != 0;
  free(data);
  recording_free(recording);
}

static void finish(struct heap_job *job) {
  struct checkpoints *checkpoints = OWNER_OF(job, struct checkpoints, job);
  // Use the cheaper of the last two: a single slow one is usually a binary's first symbolization.
  uint64_t now = clock_now(), cost = min_u64(job->cost, checkpoints->previous_cost);
  uint64_t pause = min_u64((now - checkpoints->heap->start_time) / 8, LONGEST_PAUSE);
  checkpoints->due = now + max_u64(max_u64(pause, SHORTEST_PAUSE), cost * PAUSE_PER_COST);
  checkpoints->previous_cost = job->cost;
}

void checkpoints_tick(struct checkpoints *checkpoints, struct heap *heap, struct worker *worker,
                      const struct output_folder *folder) {
  bool unchanged = heap->running == 0 && heap->images_seen == checkpoints->saved_images;
  if (checkpoints->job.copy != NULL || (unchanged && !checkpoints->has_failed) ||
      clock_now() < max_u64(checkpoints->due, heap->start_time + SHORTEST_PAUSE / 2))
    return;
  checkpoints->heap = heap;
  checkpoints->folder = folder;
  checkpoints->saved_images = heap->running == 0 ? heap->images_seen : 0;
  checkpoints->job = (struct heap_job){.use = save, .done = finish};
  heap_job_start(&checkpoints->job, worker, heap, &(struct heap_filter){0}, IN_SLICES);
}
