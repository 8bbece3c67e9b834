// The collector's heap against a plain model, over random histories of a family of processes.
#include <unistd.h>

#include "src/ingest/records.h"
#include "src/outputs/snapshot.h"
#include "tests/unit/unit.h"

enum { PROCESSES = 12, SLOTS = 24, STEPS = 600, HISTORIES = 300 };

// A block is known by the time of its allocation, which also gives its size.
struct model_process {
  struct process *process;
  enum process_state state;
  uint64_t blocks[SLOTS]; // 0 is none
  uint64_t peak;
};

struct world {
  struct binary_store *binaries;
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
  struct wire_alloc record = {{type, sizeof record, 1}, block, 16 + slot * 16, size_of(block)};
  apply(host->process, &record.header);
}

static void replay(struct world *world, struct model_process *host) {
  struct wire_status status = {{WIRE_REPLAY_BEGIN, sizeof status, 0}, ++world->time, 0, 0};
  struct wire_stack stack = {.header = {WIRE_STACK, sizeof stack, 1}};
  apply(host->process, &status.header);
  apply(host->process, &stack.header);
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
  replay(world, host);
}

static bool counts(const struct model_process *host, bool with_ended) {
  return host->state == PROCESS_RUNNING || (with_ended && host->state == PROCESS_ENDED);
}

static uint64_t model_total(const struct world *world, bool with_ended) {
  uint64_t total = 0;
  for (const struct model_process *host = world->all; host < world->all + world->count; host++) {
    for (size_t slot = 0; slot < SLOTS && counts(host, with_ended); slot++) {
      bool is_first = true;
      for (const struct model_process *other = world->all; other < host; other++)
        is_first &= !counts(other, with_ended) || other->blocks[slot] != host->blocks[slot];
      total += is_first ? size_of(host->blocks[slot]) : 0;
    }
  }
  return total;
}

static struct amount live_and_allocated(struct heap *heap, struct snapshot_request request,
                                        uint64_t *allocated) {
  struct snapshot *snapshot = snapshot_take(heap, &request);
  struct amount live = {0, 0};
  *allocated = 0;
  ARRAY_EACH(row, snapshot->rows) {
    live = amount_plus(live, row->live);
    *allocated += row->allocated.bytes;
  }
  snapshot_free(snapshot);
  return live;
}

static uint64_t view_total(struct heap *heap, enum snapshot_view view, const struct process *only) {
  uint64_t allocated;
  return live_and_allocated(heap, (struct snapshot_request){.view = view, .only = only}, &allocated)
      .bytes;
}

static void compare(struct world *world, struct model_process *changed) {
  uint64_t allocated, own = 0;
  world->peak = max_u64(world->peak, model_total(world, false));
  assert_int_equal(live_and_allocated(world->heap, (struct snapshot_request){0}, &allocated).bytes,
                   model_total(world, false));
  assert_int_equal(allocated, world->allocated);
  assert_int_equal(view_total(world->heap, VIEW_EXIT, NULL), model_total(world, true));
  assert_int_equal(view_total(world->heap, VIEW_PEAK, NULL), world->peak);
  if (changed->state != PROCESS_RUNNING)
    return;
  for (size_t slot = 0; slot < SLOTS; slot++)
    own += size_of(changed->blocks[slot]);
  changed->peak = max_u64(changed->peak, own);
  assert_int_equal(view_total(world->heap, VIEW_LIVE, changed->process), own);
  assert_int_equal(view_total(world->heap, VIEW_PEAK, changed->process), changed->peak);
}

static void step(struct world *world, struct model_process *host, uint64_t *seed) {
  uint64_t choice = next_random(seed) % 200;
  size_t slot = next_random(seed) % SLOTS;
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
    replay(world, host);
  } else if (choice < 196) {
    heap_tidy(world->heap, world->time += choice % 2 ? 10 * SECOND : SECOND);
  } else {
    host->state = choice < 199 ? PROCESS_ENDED : PROCESS_REPLACED;
    heap_end_process(host->process, host->state, world->time);
  }
}

static struct world new_world(void) {
  struct world world = {.binaries = binary_store_new(NULL)};
  world.heap = heap_new(world.binaries, DEFAULT_PROCESS_MEMORY_LIMIT);
  return world;
}

static void free_world(struct world *world) {
  heap_free(world->heap);
  binary_store_free(world->binaries);
}

TEST(every_view_agrees_with_the_model) {
  for (uint64_t history = 0; history < HISTORIES; history++) {
    uint64_t seed = hash_mix(history);
    struct world world = new_world();
    start(&world, NULL);
    for (int i = 0; i < STEPS; i++) {
      struct model_process *host = &world.all[next_random(&seed) % world.count];
      if (host->state == PROCESS_RUNNING) {
        step(&world, host, &seed);
        compare(&world, host);
      }
    }
    free_world(&world);
  }
}

TEST(a_block_counts_once_when_the_parent_ends_before_its_child_is_heard) {
  struct world world = new_world();
  start(&world, NULL);
  struct model_process *parent = &world.all[0];
  parent->blocks[0] = ++world.time;
  send_block(parent, WIRE_ALLOC, 0);
  heap_end_process(parent->process, parent->state = PROCESS_ENDED, world.time);
  start(&world, parent);
  assert_int_equal(view_total(world.heap, VIEW_EXIT, NULL), size_of(parent->blocks[0]));
  assert_int_equal(view_total(world.heap, VIEW_LIVE, NULL), size_of(parent->blocks[0]));
  free_world(&world);
}

TEST(old_ended_processes_are_summed_up_without_changing_a_total) {
  struct world world = new_world();
  uint64_t total = 0, largest = 0, allocated;
  for (int32_t pid = 1; pid <= 3 * ENDED_PROCESSES_KEPT; pid++) {
    struct model_process host = {.process = connect_process(&world, pid, false)};
    replay(&world, &host);
    host.blocks[0] = ++world.time;
    send_block(&host, WIRE_ALLOC, 0);
    total += size_of(host.blocks[0]);
    largest = max_u64(largest, size_of(host.blocks[0]));
    heap_end_process(host.process, PROCESS_ENDED, world.time);
    if (pid % 512 == 0)
      heap_tidy(world.heap, world.time += 10 * SECOND);
  }
  assert_int_equal(world.heap->processes.count, ENDED_PROCESSES_KEPT + 1);
  struct snapshot_request exit = {.view = VIEW_EXIT};
  assert_int_equal(live_and_allocated(world.heap, exit, &allocated).bytes, total);
  assert_int_equal(allocated, total);
  assert_int_equal(view_total(world.heap, VIEW_PEAK, NULL), largest);
  free_world(&world);
}

TEST(a_site_with_endless_sizes_has_few_tallies) {
  struct world world = new_world();
  start(&world, NULL);
  for (int i = 0; i < 20000; i++) {
    world.all[0].blocks[0] = ++world.time;
    send_block(&world.all[0], WIRE_ALLOC, 0);
  }
  assert_in_range(world.all[0].process->tallies.all.count, 8, 24);
  free_world(&world);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_view_agrees_with_the_model),
      cmocka_unit_test(a_block_counts_once_when_the_parent_ends_before_its_child_is_heard),
      cmocka_unit_test(old_ended_processes_are_summed_up_without_changing_a_total),
      cmocka_unit_test(a_site_with_endless_sizes_has_few_tallies),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
