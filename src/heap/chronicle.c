#include "src/heap/chronicle.h"

#include "src/base/clock.h"
#include "src/heap/heap.h"
#include "src/linux/host_process.h"
#include "src/linux/rss_reader.h"
#include "src/model/history.h"

#define SHORTEST_MEASURE_DELAY (20 * MILLISECOND)
#define LONGEST_MEASURE_DELAY (500 * MILLISECOND)
// A reading takes some 20 µs, so all of them together stay near 0.5% of a core.
#define MEASURE_DELAY_PER_PROCESS (4 * MILLISECOND)

// Of the time before there was a collector only the survivors are known, and those look like
// growth.
struct chronicle chronicle_begin(uint64_t start_time, uint64_t collector_start) {
  uint64_t now = clock_now();
  bool seen_from_start =
      start_time >= collector_start && start_time <= now && now - start_time < SECOND;
  return (struct chronicle){.since = seen_from_start ? start_time : now};
}

// A host's clock is not trusted to be ours.
static uint64_t elapsed(struct chronicle *chronicle, uint64_t time) {
  uint64_t span = time - min_u64(chronicle->since, time);
  if (span > chronicle->horizon)
    chronicle->horizon = clock_now() - chronicle->since;
  return min_u64(span, chronicle->horizon);
}

// An inherited block enters a history when a relative lets go of it, which its sample does not
// tell.
void chronicle_charge(struct process *process, const struct sample *sample, uint64_t bytes) {
  struct chronicle *chronicle = &process->chronicle;
  struct tally *tally = sample->tally;
  if (tally->inherited)
    history_add(&tally->history, elapsed(chronicle, clock_now()), (int64_t)bytes);
  else
    history_restore(&tally->history, elapsed(chronicle, sample->time),
                    elapsed(chronicle, process->clock), (int64_t)bytes);
}

void chronicle_discharge(struct process *process, const struct sample *sample, uint64_t bytes) {
  struct chronicle *chronicle = &process->chronicle;
  struct tally *tally = sample->tally;
  uint64_t died = elapsed(chronicle, process->clock);
  if (tally->inherited)
    history_remove_oldest(&tally->history, died, (int64_t)bytes);
  else
    history_remove(&tally->history, elapsed(chronicle, sample->time), died, (int64_t)bytes);
}

void chronicle_note_free(struct process *process, const struct sample *sample, uint64_t bytes) {
  struct history *history = sample->tally->history;
  if (history != NULL && !sample->tally->inherited)
    history->lifetimes[lifetime_class(process->clock - min_u64(sample->time, process->clock))] +=
        (int64_t)bytes;
}

uint64_t chronicle_measure(struct process *process, uint64_t now) {
  struct footprint *footprint = &process->chronicle.footprint;
  int proc = host_process_open(&process->identity);
  if (proc >= 0 && rss_read(proc, &footprint->last))
    footprint_note(footprint, elapsed(&process->chronicle, now), (int64_t)process->held.bytes);
  descriptor_close(&proc);
  uint64_t tick = FINEST_TICK << tick_level(elapsed(&process->chronicle, now));
  return max_u64(min_u64(max_u64(tick / 2, SHORTEST_MEASURE_DELAY), LONGEST_MEASURE_DELAY),
                 process->heap->running * MEASURE_DELAY_PER_PROCESS);
}
