#include "src/outputs/snapshot.h"

#include <string.h>

#include "src/base/clock.h"
#include "src/common/setting_values.h"
#include "src/heap/holdings.h"
#include "src/outputs/blind_spots.h"

struct taking {
  struct snapshot *snapshot;
  const struct snapshot_request *request;
  const struct total *total;
  uint64_t born_by; // later samples are not in the view
};

bool snapshot_includes(const struct snapshot_request *request, const struct process *process) {
  return (request->only == NULL || request->only == process) &&
         (!request->restricted || request->owner == process->owner);
}

static struct amount live_in_view(const struct taking *taking, const struct tally *tally) {
  const struct gauge *gauge = taking->request->only != NULL ? &tally->held : &tally->charged;
  if (taking->request->view == VIEW_PEAK)
    return gauge_at_peak(gauge, taking->total);
  return taking->request->view == VIEW_EXIT && taking->request->only == NULL ? tally->kept
                                                                             : gauge->now;
}

static bool is_in_view(const struct taking *taking, const struct process *process,
                       const struct sample *sample) {
  const struct snapshot_request *request = taking->request;
  if (sample->time > taking->born_by)
    return false;
  if (request->only != NULL)
    return true;
  if (request->view == VIEW_LIVE)
    return process->state == PROCESS_RUNNING && (sample->roles & ROLE_CHARGED);
  return sample->roles & ROLE_KEPT;
}

static void add_row(struct snapshot *snapshot, const struct tally *tally, uint64_t time,
                    struct amount allocated, struct amount live) {
  if (allocated.objects == 0 && live.objects == 0)
    return;
  tally->site->stack->references++;
  ARRAY_ADD(snapshot->rows, (struct snapshot_row){
                                tally->site->stack, (uint32_t)snapshot->processes.count - 1,
                                tally->inherited, tally->block_size, time, allocated, live, tally});
}

static struct amount remainder_of(struct amount whole, struct amount part) {
  return part.objects > whole.objects || part.bytes > whole.bytes ? (struct amount){0, 0}
                                                                  : amount_minus(whole, part);
}

// Sums samples into `scratch`. One in generated code gets a row of its own, to be named by its
// time.
static void visit_samples(const struct taking *taking, const struct process *process) {
  const struct sample *sample;
  SAMPLE_EACH(sample, &process->samples) {
    struct tally *tally = sample->tally;
    bool is_generated = tally->site->stack->has_generated_code;
    if ((!is_generated && taking->request->older_than == 0) || !is_in_view(taking, process, sample))
      continue;
    struct amount weight = process_weigh(process, sample);
    struct amount sum = amount_plus(tally->scratch, weight);
    if (sum.bytes > live_in_view(taking, tally).bytes) // a relative had it at the peak
      continue;
    tally->scratch = sum;
    if (is_generated)
      add_row(taking->snapshot, tally, sample->time,
              tally->inherited ? (struct amount){0, 0} : weight, weight);
  }
}

// Adds rows for up to `most` more of the process's tallies, and returns how many it took.
static size_t add_tallies(const struct taking *taking, const struct process *process, size_t most) {
  struct snapshot *snapshot = taking->snapshot;
  size_t first = snapshot->next_tally, count = process->tallies.all.count - first;
  bool by_age = taking->request->older_than != 0;
  if (first == 0) {
    struct snapshot_process label = {.pid = process->pid};
    memcpy(label.name, process->name, sizeof label.name);
    ARRAY_ADD(snapshot->processes, label);
    snapshot->interval = max_u64(snapshot->interval, process->interval);
  }
  if (first == 0 && (by_age || process->generated_code != NULL))
    visit_samples(taking, process); // `scratch` cannot wait for another slice
  else
    count = min_u64(count, most);
  for (; snapshot->next_tally < first + count; snapshot->next_tally++) {
    struct tally *tally = process->tallies.all.items[snapshot->next_tally];
    struct amount allocated = tally->allocated;
    struct amount live = by_age ? tally->scratch : live_in_view(taking, tally);
    if (tally->site->stack->has_generated_code) {
      allocated = remainder_of(allocated, tally->scratch);
      live = remainder_of(live, tally->scratch);
    }
    tally->scratch = (struct amount){0, 0};
    add_row(snapshot, tally, tally->freed_time != 0 ? tally->freed_time : process->clock, allocated,
            live);
  }
  return count;
}

struct snapshot *snapshot_begin(struct heap *heap, const struct snapshot_request *request) {
  struct snapshot *snapshot = NEW(struct snapshot);
  snapshot->heap = heap;
  snapshot->request = *request;
  heap->pins++;
  return snapshot;
}

bool snapshot_continue(struct snapshot *snapshot, size_t tallies) {
  struct heap *heap = snapshot->heap;
  const struct snapshot_request *request = &snapshot->request;
  uint64_t now = clock_now();
  struct taking taking = {
      .snapshot = snapshot,
      .request = request,
      .total = request->only != NULL ? &request->only->held : &heap->charged,
      .born_by = request->older_than == 0 ? UINT64_MAX : now - min_u64(request->older_than, now),
  };
  uint64_t moment = now;
  if (request->view == VIEW_PEAK && taking.total->peaks > 0)
    moment = min_u64(taking.born_by = taking.total->peak_time, now);
  snapshot->wall_time = clock_wall() - (now - moment);
  snapshot->duration = moment - min_u64(heap->start_time, moment);

  for (; snapshot->next_process < heap->processes.count; snapshot->next_process++) {
    const struct process *process = heap->processes.items[snapshot->next_process];
    if (!snapshot_includes(request, process))
      continue;
    if (tallies == 0)
      return false;
    tallies -= min_u64(add_tallies(&taking, process, tallies), tallies);
    if (snapshot->next_tally < process->tallies.all.count)
      return false;
    snapshot->next_tally = 0;
  }
  heap->pins--;
  if (snapshot->interval == 0)
    snapshot->interval = DEFAULT_INTERVAL;
  blind_spots_describe(snapshot, request, now);
  return true;
}

struct snapshot *snapshot_take(struct heap *heap, const struct snapshot_request *request) {
  struct snapshot *snapshot = snapshot_begin(heap, request);
  snapshot_continue(snapshot, SIZE_MAX);
  return snapshot;
}

void snapshot_free(struct snapshot *snapshot) {
  ARRAY_EACH(row, snapshot->rows)
    stack_release(&snapshot->heap->store, row->stack);
  ARRAY_EACH(comment, snapshot->comments)
    free(*comment);
  free(snapshot->rows.items);
  free(snapshot->comments.items);
  free(snapshot->processes.items);
  free(snapshot);
}
