#include "src/heap/heap.h"

#include <stdio.h>

#include "src/base/clock.h"
#include "src/common/hash.h"
#include "src/heap/family.h"
#include "src/heap/holdings.h"

// Long enough for the hello of a child, or of a next image, that is still on its way.
#define SETTLING_TIME (5 * SECOND)

enum { MOST_SUMMED_NAMES = 256, MOST_ABSENTEES = 4096 };

struct heap *heap_new(struct binary_store *binaries, uint64_t process_memory_limit) {
  struct heap *heap = NEW(struct heap);
  heap->store.binaries = binaries;
  heap->process_memory_limit = process_memory_limit;
  heap->start_time = clock_now();
  return heap;
}

// The kernel cuts names to 15 bytes; the command may have the rest.
static void choose_name(struct process *process, const struct wire_hello *hello) {
  int length = (int)strnlen(hello->name, WIRE_NAME_SIZE - 1);
  const char *name = hello->name;
  const char *longer = memmem(process->command, strlen(process->command), name, (size_t)length);
  if (length == WIRE_NAME_SIZE - 1 && longer != NULL) {
    name = longer;
    length += (int)strcspn(longer + length, " /");
  }
  snprintf(process->name, sizeof process->name, "%.*s", length, name);
}

struct process *heap_find_pid(const struct heap *heap, int32_t pid) {
  return map_find(&heap->latest_by_pid, hash_mix((uint32_t)pid), NULL, NULL);
}

static void forget_pid(struct process *process) {
  map_remove(&process->heap->latest_by_pid, hash_mix((uint32_t)process->pid), process);
}

static struct absentee *find_absentee(const struct heap *heap, int32_t pid) {
  ARRAY_EACH(absentee, heap->absentees)
    if (absentee->pid == pid)
      return absentee;
  return NULL;
}

void heap_note_absentee(struct heap *heap, const struct absentee *absentee) {
  if (heap->absentees.count < MOST_ABSENTEES && find_absentee(heap, absentee->pid) == NULL)
    ARRAY_ADD(heap->absentees, *absentee);
}

struct process *heap_add_process(struct heap *heap, const struct wire_hello *hello,
                                 const struct host_identity *identity, uid_t owner) {
  struct process *process = NEW(struct process);
  *process = (struct process){
      .heap = heap,
      .identity = *identity,
      .owner = owner,
      .pid = identity->pid != 0 ? identity->pid : hello->pid,
      .image = hello->image,
      .parent_image = hello->parent_image,
      .interval = hello->interval,
      .forked = hello->flags & WIRE_HELLO_FORKED,
      .wait_status = -1,
      .blind = {.own_allocator = hello->flags & WIRE_HELLO_OWN_ALLOCATOR},
      .clock = hello->start_time,
      .chronicle = chronicle_begin(hello->start_time, heap->start_time),
  };
  memcpy(process->command, hello->command, sizeof process->command - 1);
  choose_name(process, hello);
  family_join(process, hello->family);

  struct absentee *absentee = find_absentee(heap, identity->pid);
  if (absentee != NULL)
    *absentee = heap->absentees.items[--heap->absentees.count];
  struct process *latest = heap_find_pid(heap, process->pid);
  if (latest == NULL || latest->identity.start_time <= identity->start_time) {
    if (latest != NULL)
      forget_pid(latest);
    map_add(&heap->latest_by_pid, hash_mix((uint32_t)process->pid), process);
  }
  ARRAY_ADD(heap->processes, process);
  heap->running++;
  heap->images_seen++;
  return process;
}

static void drop_stream_state(struct process *process) {
  ARRAY_EACH(module, process->modules)
    code_release(&process->heap->store, module->code);
  free(process->modules.items);
  free(process->sites_by_id.items);
  memset(&process->modules, 0, sizeof process->modules);
  memset(&process->sites_by_id, 0, sizeof process->sites_by_id);
}

void heap_end_process(struct process *process, enum process_state state, uint64_t now) {
  struct heap *heap = process->heap;
  if (state == PROCESS_REPLACED)
    holdings_release_all(process);
  if (process->state != PROCESS_RUNNING) {
    process->state = state;
    return;
  }
  process->state = state;
  process->end_time = now;
  holdings_freeze(process);
  // Each child of a shell holds a copy of its whole heap, and they come by the thousand.
  if (process->forked && process->shares_samples)
    holdings_thin_out(process, false);
  drop_stream_state(process);
  ARRAY_ADD(heap->settling, process);
  heap->running--;
  heap->ended++;
}

static void free_process(struct process *process) {
  forget_pid(process);
  family_leave(process);
  drop_stream_state(process);
  sample_map_clear(&process->samples);
  tally_set_filter(&process->tallies, &process->heap->store, NULL, NULL);
  code_release(&process->heap->store, process->generated_code);
  free(process->chronicle.footprint.rss.items);
  free(process);
}

// Takes back the mark that settle puts on tallies that samples still point to.
static bool still_counts(struct tally *tally, void *heap) {
  bool has_samples = tally->scratch.objects != 0;
  tally->scratch.objects = 0;
  return has_samples || tally->allocated.objects != 0 || tally->kept.objects != 0 ||
         gauge_at_peak(&tally->charged, &((struct heap *)heap)->charged).objects != 0;
}

// Returns true once the process has nothing more to do with its family.
static bool settle(struct process *process, bool is_settled) {
  bool still_shares = holdings_thin_out(process, is_settled);
  const struct sample *sample;
  SAMPLE_EACH(sample, &process->samples)
    sample->tally->scratch.objects = 1;
  tally_set_filter(&process->tallies, &process->heap->store, still_counts, process->heap);
  if (!still_shares)
    family_leave(process);
  return !still_shares;
}

static struct process *sum_for(struct heap *heap, const struct process *ended) {
  size_t sums = heap->processes.count - heap->running - heap->ended;
  const char *name = ended->name;
  for (int attempt = 0; attempt < 2; attempt++) {
    for (struct process **sum = heap->processes.items; sum < heap->processes.items + sums; sum++)
      if ((*sum)->owner == ended->owner && strcmp((*sum)->name, name) == 0)
        return *sum;
    name = sums < MOST_SUMMED_NAMES ? name : SHARED_SUM_NAME;
  }
  struct process sum = {
      .heap = heap, .owner = ended->owner, .state = PROCESS_ENDED, .wait_status = -1};
  snprintf(sum.name, sizeof sum.name, "%s", name);
  // The sums stand first, so that they are quick to search.
  ARRAY_ADD(heap->processes, NULL);
  struct process **place = heap->processes.items + sums;
  memmove(place + 1, place, (heap->processes.count - 1 - sums) * sizeof *place);
  return *place = must_copy(&sum, sizeof sum);
}

static void add_to_sum(struct process *sum, const struct process *ended) {
  const struct total *total = &sum->heap->charged;
  ARRAY_EACH(item, ended->tallies.all) {
    const struct tally *from = *item;
    struct site *site = tally_set_site(&sum->tallies, from->site->stack);
    struct tally *to =
        tally_set_get(&sum->tallies, site, from->block_size, ended->interval, from->inherited);
    to->allocated = amount_plus(to->allocated, from->allocated);
    to->kept = amount_plus(to->kept, from->kept);
    gauge_save(&to->charged, total);
    to->charged.saved = amount_plus(to->charged.saved, gauge_at_peak(&from->charged, total));
    to->freed_time = from->freed_time;
  }
  sum->interval = max_u64(sum->interval, ended->interval);
  sum->blind.skipped += ended->blind.skipped;
  sum->blind.lost += ended->blind.lost;
  sum->blind.unfollowed += ended->blind.unfollowed;
  sum->blind.unfollowed += ended->state == PROCESS_REPLACED && !ended->has_successor;
  sum->blind.out_of_date |= ended->blind.out_of_date;
  sum->blind.own_allocator |= ended->blind.own_allocator;
  if (ended->blind.dropped != NULL)
    sum->blind.dropped = ended->blind.dropped;
}

static void sum_up_oldest(struct heap *heap) {
  size_t i = heap->processes.count - heap->running - heap->ended;
  while (heap->ended > ENDED_PROCESSES_KEPT && i < heap->processes.count) {
    struct process *ended = heap->processes.items[i];
    if (ended->family != NULL) {
      i++;
      continue;
    }
    struct process **place = heap->processes.items + i;
    memmove(place, place + 1, (--heap->processes.count - i) * sizeof *place);
    heap->ended--;
    add_to_sum(sum_for(heap, ended), ended);
    free_process(ended);
    i = max_u64(i, heap->processes.count - heap->running - heap->ended);
  }
}

void heap_tidy(struct heap *heap, uint64_t now) {
  if (heap->pins > 0)
    return;
  size_t kept = 0;
  ARRAY_EACH(item, heap->settling) {
    struct process *process = *item;
    bool is_due = now > max_u64(process->end_time, process->settled_time) + SETTLING_TIME;
    // The tallies of what a child only inherited need not wait that long.
    bool is_fresh_copy = process->settled_time == 0 && process->forked && process->shares_samples;
    if (is_due || is_fresh_copy)
      process->settled_time = now;
    if (!(is_due || is_fresh_copy) || !settle(process, is_due))
      heap->settling.items[kept++] = process;
  }
  heap->settling.count = kept;
  sum_up_oldest(heap);
}

void heap_free(struct heap *heap) {
  ARRAY_EACH(process, heap->processes)
    free_process(*process);
  free(heap->processes.items);
  free(heap->settling.items);
  free(heap->absentees.items);
  map_clear(&heap->latest_by_pid);
  map_clear(&heap->families);
  map_clear(&heap->store.codes);
  map_clear(&heap->store.stacks);
  free(heap);
}
