#include "src/outputs/jit_poller.h"
#include "src/symbols/jit/jit_names.h"

static void poll_all(struct job *job) {
  ARRAY_EACH(polled, OWNER_OF(job, struct jit_poller, job)->codes)
    (polled->has_ended ? jit_names_finish : jit_names_poll)(polled->code->names);
}

static void release_all(struct job *job) {
  struct jit_poller *poller = OWNER_OF(job, struct jit_poller, job);
  ARRAY_EACH(polled, poller->codes)
    code_release(&poller->heap->tree, polled->code);
  free(poller->codes.items);
  *poller = (struct jit_poller){0};
}

void jit_poller_tick(struct jit_poller *poller, struct heap *heap, struct worker *worker) {
  if (poller->codes.count > 0)
    return;
  ARRAY_EACH(item, heap->processes) {
    struct process *process = *item;
    if (process->generated_code == NULL || process->jit_finished)
      continue;
    process->jit_finished = process->state != PROCESS_RUNNING;
    process->generated_code->references++;
    ARRAY_ADD(poller->codes, (struct polled_code){process->generated_code, process->jit_finished});
  }
  if (poller->codes.count == 0)
    return;
  poller->heap = heap;
  poller->job = (struct job){.run = poll_all, .done = release_all};
  worker_submit(worker, &poller->job);
}
