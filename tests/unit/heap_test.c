// The collector's heap against a plain model, over random histories of a family of processes.
#include <unistd.h>

#include "src/heap/budget.h"
#include "src/ingest/records.h"
#include "src/model/ended.h"
#include "src/outputs/heap_job.h"
#include "src/outputs/retirement.h"
#include "tests/unit/unit.h"

enum { PROCESSES = 12, SLOTS = 24, STACKS = 5, STEPS = 600, HISTORIES = 300 };

// A block is known by the time of its allocation, which also gives its size.
struct model_process {
  struct process *process;
  enum process_state state;
  uint64_t start;
  uint64_t blocks[SLOTS]; // 0 is none
  uint64_t peak;
};

struct world {
  struct loop loop;
  struct worker *worker;
  struct heap *heap;
  struct model_process all[PROCESSES];
  size_t count;
  uint64_t time, peak, allocated;
};

static uint64_t size_of(uint64_t block) {
  return block == 0 ? 0 : 1 + hash_mix(block) % 5000;
}

static void apply(struct process *process, const struct wire_header *record) {
  assert_null(record_check_header(record));
  assert_null(record_apply(process, record));
}

static void send_block(struct model_process *host, enum wire_type type, size_t slot) {
  uint64_t block = host->blocks[slot];
  struct wire_alloc record = {
      {type, sizeof record, 1 + block % STACKS}, block, 16 + slot * 16, size_of(block)};
  apply(host->process, &record.header);
}

// Stacks with no frames, told apart by the function that they call.
static void define_stack(struct process *process, uint32_t id, const char *thread) {
  struct wire_stack stack = {.header = {WIRE_STACK, sizeof stack, id}, .entry = (uint8_t)id};
  memcpy(stack.thread, thread, strlen(thread));
  apply(process, &stack.header);
}

static void replay(struct world *world, struct model_process *host) {
  struct wire_status status = {{WIRE_REPLAY_BEGIN, sizeof status, 0}, ++world->time, 0, 0};
  apply(host->process, &status.header);
  for (uint32_t id = 1; id <= STACKS; id++)
    define_stack(host->process, id, "");
  for (size_t slot = 0; slot < SLOTS; slot++)
    if (host->blocks[slot] != 0)
      send_block(host, WIRE_RESTORE, slot);
  status.header.type = WIRE_REPLAY_END;
  apply(host->process, &status.header);
}

static struct process *connect_process(struct world *world, int32_t pid, bool forked) {
  struct wire_hello hello = {.flags = forked ? WIRE_HELLO_FORKED : 0,
                             .pid = pid,
                             .interval = 1,
                             .start_time = ++world->time,
                             .name = "worker"};
  struct host_identity identity = {.own_pid = pid, .start_time = hello.start_time};
  return heap_add_process(world->heap, &hello, &identity, getuid());
}

static void start(struct world *world, const struct model_process *parent) {
  struct model_process *host = &world->all[world->count++];
  if (parent != NULL)
    memcpy(host->blocks, parent->blocks, sizeof host->blocks);
  host->process = connect_process(world, (int32_t)world->count, parent != NULL);
  host->start = world->time;
  replay(world, host);
}

// An ended process holds nothing that it only inherited.
static bool counts(const struct model_process *host, size_t slot, bool with_ended) {
  return host->state == PROCESS_RUNNING ||
         (with_ended && host->state == PROCESS_ENDED && host->blocks[slot] > host->start);
}

static uint64_t model_total(const struct world *world, bool with_ended) {
  uint64_t total = 0;
  for (const struct model_process *host = world->all; host < world->all + world->count; host++) {
    for (size_t slot = 0; slot < SLOTS; slot++) {
      bool is_first = counts(host, slot, with_ended);
      for (const struct model_process *other = world->all; other < host; other++)
        is_first &= !counts(other, slot, with_ended) || other->blocks[slot] != host->blocks[slot];
      total += is_first ? size_of(host->blocks[slot]) : 0;
    }
  }
  return total;
}

static uint64_t view_total(struct heap *heap, enum measure measure, const struct process *only) {
  struct recording *recording = heap_record_now(heap, &(struct heap_filter){.only = only});
  int64_t total = recording_total(recording, measure).bytes;
  recording_free(recording);
  return (uint64_t)total;
}

static void assert_timelines_end_at_live(const struct recording *recording) {
  ARRAY_EACH(row, recording->rows) {
    int64_t live = 0;
    COHORT_EACH(cohort, row->timeline)
      live += cohort->died == STILL_LIVE ? cohort->bytes : 0;
    assert_int_equal(live, row->amounts[LIVE].bytes);
  }
}

static void compare(struct world *world, struct model_process *changed) {
  uint64_t own = 0;
  world->peak = max_u64(world->peak, model_total(world, false));
  struct recording *all = heap_record_now(world->heap, &(struct heap_filter){0});
  assert_int_equal(recording_total(all, LIVE).bytes, model_total(world, false));
  assert_int_equal(recording_total(all, ALLOCATED).bytes, world->allocated);
  assert_int_equal(recording_total(all, AT_EXIT).bytes, model_total(world, true));
  assert_int_equal(recording_total(all, AT_PEAK).bytes, world->peak);
  assert_timelines_end_at_live(all);
  recording_free(all);
  if (changed->state != PROCESS_RUNNING)
    return;
  for (size_t slot = 0; slot < SLOTS; slot++)
    own += size_of(changed->blocks[slot]);
  changed->peak = max_u64(changed->peak, own);
  assert_int_equal(view_total(world->heap, LIVE, changed->process), own);
  assert_int_equal(view_total(world->heap, AT_PEAK, changed->process), changed->peak);
}

static void tidy(struct world *world, uint64_t pause) {
  heap_tidy(world->heap, world->time += pause);
  retirement_round(world->heap, world->worker, world->time);
  assert_true(worker_catch_up(world->worker));
  loop_dispatch(&world->loop, 0);
}

// Blocks come and go while nobody listens, and then the process replays.
static void miss_events(struct world *world, struct model_process *host, uint64_t *seed) {
  size_t slot = next_random(seed) % SLOTS, other = (slot + 1) % SLOTS;
  host->blocks[other] = 0;
  host->blocks[slot] = ++world->time;
  world->allocated += size_of(host->blocks[slot]);
  replay(world, host);
}

static void step(struct world *world, struct model_process *host, uint64_t *seed) {
  uint64_t choice = next_random(seed) % 200;
  size_t slot = next_random(seed) % SLOTS;
  world->time += next_random(seed) % (50 * MILLISECOND);
  if (choice < 100) { // perhaps over a block whose free was never seen
    host->blocks[slot] = ++world->time;
    world->allocated += size_of(host->blocks[slot]);
    send_block(host, WIRE_ALLOC, slot);
  } else if (choice < 180) {
    struct wire_free record = {{WIRE_FREE, sizeof record, 0}, ++world->time, 16 + slot * 16};
    host->blocks[slot] = 0;
    apply(host->process, &record.header);
  } else if (choice < 188 && world->count < PROCESSES) {
    start(world, host);
    compare(world, &world->all[world->count - 1]);
  } else if (choice < 192) {
    miss_events(world, host, seed);
  } else if (choice < 196) {
    tidy(world, choice % 2 ? 10 * SECOND : SECOND);
  } else {
    host->state = choice < 199 ? PROCESS_ENDED : PROCESS_REPLACED;
    heap_end_process(host->process, host->state, world->time);
  }
}

static struct world *new_world(uint64_t process_memory_limit) {
  struct world *world = NEW(struct world);
  assert_true(loop_open(&world->loop));
  world->worker = worker_start(&world->loop);
  world->heap = heap_new(process_memory_limit);
  world->heap->retired = retired_processes_new();
  return world;
}

static void free_world(struct world *world) {
  worker_stop(world->worker);
  close(world->loop.epoll);
  struct heap *heap = world->heap;
  retired_processes_free(heap->retired);
  ARRAY_EACH(process, heap->processes)
    rows_clear(*process);
  assert_int_equal(heap->rows_memory, 0);
  assert_int_equal(heap->tree.calls.count, 0);
  heap_free(heap);
  free(world);
}

// A third of the histories have room for only a few rows, and a third for only a few in a process.
TEST(every_view_agrees_with_the_model) {
  for (uint64_t history = 0; history < HISTORIES; history++) {
    uint64_t seed = hash_mix(history);
    struct world *world = new_world(history % 3 == 1 ? 16 << 10 : DEFAULT_PROCESS_MEMORY_LIMIT);
    world->heap->history_budget = history % 3 == 2 ? 4 << 10 : HISTORY_BUDGET;
    start(world, NULL);
    for (int i = 0; i < STEPS; i++) {
      struct model_process *host = &world->all[next_random(&seed) % world->count];
      if (host->state == PROCESS_RUNNING) {
        step(world, host, &seed);
        compare(world, host);
      }
    }
    free_world(world);
  }
}

TEST(a_block_counts_once_when_the_parent_ends_before_its_child_is_heard) {
  struct world *world = new_world(DEFAULT_PROCESS_MEMORY_LIMIT);
  start(world, NULL);
  struct model_process *parent = &world->all[0];
  parent->blocks[0] = ++world->time;
  send_block(parent, WIRE_ALLOC, 0);
  heap_end_process(parent->process, parent->state = PROCESS_ENDED, world->time);
  start(world, parent);
  assert_int_equal(view_total(world->heap, AT_EXIT, NULL), size_of(parent->blocks[0]));
  assert_int_equal(view_total(world->heap, LIVE, NULL), size_of(parent->blocks[0]));
  free_world(world);
}

TEST(old_ended_processes_are_summed_up_without_changing_a_total) {
  struct world *world = new_world(DEFAULT_PROCESS_MEMORY_LIMIT);
  uint64_t total = 0, largest = 0;
  for (int32_t pid = 1; pid <= 3 * ENDED_PROCESSES_KEPT; pid++) {
    struct model_process host = {.process = connect_process(world, pid, false)};
    replay(world, &host);
    host.blocks[0] = ++world->time;
    send_block(&host, WIRE_ALLOC, 0);
    total += size_of(host.blocks[0]);
    largest = max_u64(largest, size_of(host.blocks[0]));
    heap_end_process(host.process, PROCESS_ENDED, world->time);
    if (pid % 1024 == 0)
      tidy(world, 10 * SECOND);
  }
  assert_int_equal(world->heap->processes.count, 0);
  struct recording *all = heap_record_now(world->heap, &(struct heap_filter){0});
  assert_int_equal(all->processes.count, ENDED_PROCESSES_KEPT + 1);
  assert_int_equal(recording_total(all, AT_EXIT).bytes, total);
  assert_int_equal(recording_total(all, ALLOCATED).bytes, total);
  assert_int_equal(recording_total(all, AT_PEAK).bytes, largest);
  recording_free(all);
  free_world(world);
}

static size_t count_rows(struct world *world) {
  struct recording *all = heap_record_now(world->heap, &(struct heap_filter){0});
  size_t count = all->rows.count;
  recording_free(all);
  return count;
}

TEST(a_stack_with_endless_sizes_has_few_rows) {
  struct world *world = new_world(DEFAULT_PROCESS_MEMORY_LIMIT);
  start(world, NULL);
  for (int i = 0; i < 20000; i++) {
    world->all[0].blocks[0] = world->time += STACKS;
    send_block(&world->all[0], WIRE_ALLOC, 0);
  }
  assert_in_range(count_rows(world), 8, 24);
  free_world(world);
}

TEST(threads_with_endless_names_have_few_rows) {
  struct world *world = new_world(DEFAULT_PROCESS_MEMORY_LIMIT);
  start(world, NULL);
  for (uint64_t i = 0; i < 20000; i++) {
    char name[WIRE_NAME_SIZE];
    snprintf(name, sizeof name, i < 10000 ? "Thread-%lu" : "job-%lx",
             i < 10000 ? i : hash_mix(i) >> 32);
    define_stack(world->all[0].process, 1, name);
    struct wire_alloc record = {{WIRE_ALLOC, sizeof record, 1}, ++world->time, 16, 100};
    apply(world->all[0].process, &record.header);
  }
  assert_in_range(count_rows(world), 200, 260);
  assert_non_null(interner_find(&world->all[0].process->rows.threads, "Thread-N"));
  free_world(world);
}

static const char *send_on_new_stack(struct world *world, uint32_t id, uint64_t size) {
  struct process *process = world->all[0].process;
  char name[WIRE_NAME_SIZE];
  snprintf(name, sizeof name, "%c", 'A' + id / 256 % 26);
  if (!process_is_over_limit(process))
    define_stack(process, id, name);
  struct wire_alloc record = {
      {WIRE_ALLOC, sizeof record, id}, ++world->time, world->time * 16, size};
  const char *problem = record_apply(process, &record.header);
  if (world->time % 64 == 0)
    heap_tidy(world->heap, world->time);
  return problem;
}

TEST(a_process_is_dropped_only_when_its_live_samples_pass_the_limit) {
  enum { LIMIT = 1 << 20, LARGE = 1 << 30 };
  struct world *world = new_world(LIMIT);
  start(world, NULL);
  const struct process *process = world->all[0].process;
  assert_null(send_on_new_stack(world, 6000, LARGE));
  size_t sent = 0;
  while (send_on_new_stack(world, 1 + sent++ % 5000, 8) == NULL)
    assert_true(process_memory(process) < LIMIT + LIMIT / 4);
  assert_true(process->samples.memory > LIMIT / 8 * 7);
  struct recording *all = heap_record_now(world->heap, &(struct heap_filter){0});
  assert_int_equal(recording_total(all, LIVE).bytes, LARGE + 8 * sent);
  recording_free(all);
  free_world(world);
}

TEST(the_smallest_stacks_are_folded_first) {
  enum { LARGE = 1 << 30 };
  struct world *world = new_world(1 << 20);
  start(world, NULL);
  assert_null(send_on_new_stack(world, 6000, LARGE));
  for (uint32_t id = 1; id <= 5000; id++)
    assert_null(send_on_new_stack(world, id, 8));
  struct recording *all = heap_record_now(world->heap, &(struct heap_filter){0});
  size_t large_rows = 0;
  ARRAY_EACH(row, all->rows)
    large_rows += row->block_size == LARGE && row->amounts[LIVE].bytes == LARGE;
  assert_int_equal(large_rows, 1);
  assert_true(all->rows.count < 1000);
  recording_free(all);
  free_world(world);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_view_agrees_with_the_model),
      cmocka_unit_test(a_block_counts_once_when_the_parent_ends_before_its_child_is_heard),
      cmocka_unit_test(old_ended_processes_are_summed_up_without_changing_a_total),
      cmocka_unit_test(a_stack_with_endless_sizes_has_few_rows),
      cmocka_unit_test(threads_with_endless_names_have_few_rows),
      cmocka_unit_test(a_process_is_dropped_only_when_its_live_samples_pass_the_limit),
      cmocka_unit_test(the_smallest_stacks_are_folded_first),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
