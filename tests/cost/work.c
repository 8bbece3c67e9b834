// Gives the collector work of a given size, and fails if its result is wrong.
// Usage: work fork|children|jit COUNT
#include <stdio.h>
#include <string.h>

#include "src/ingest/records.h"
#include "src/symbols/jit/code_table.h"

static uint64_t now = 1;

static void send_status(struct process *process, enum wire_type type) {
  struct wire_status status = {.header = {type, sizeof status, 0}, .time = ++now};
  record_apply(process, &status.header);
}

// Replays the blocks numbered from `first`, each of which was allocated at the time of its number.
static struct process *start(struct heap *heap, uint32_t flags, uint64_t first, uint64_t count) {
  struct wire_hello hello = {
      .flags = flags, .pid = (int32_t)heap->images_seen + 1, .interval = 1, .start_time = ++now};
  hello.image = now;
  struct host_identity identity = {.own_pid = hello.pid, .start_time = hello.start_time};
  struct process *process = heap_add_process(heap, &hello, &identity, 0);
  send_status(process, WIRE_REPLAY_BEGIN);
  struct wire_stack stack = {.header = {WIRE_STACK, sizeof stack, 1}};
  record_apply(process, &stack.header);
  for (uint64_t block = first; block < first + count; block++) {
    struct wire_alloc record = {{WIRE_RESTORE, sizeof record, 1}, block, block * 16, 1};
    record_apply(process, &record.header);
  }
  send_status(process, WIRE_REPLAY_END);
  return process;
}

// A parent of `blocks` samples has `children` in turn, each of which inherits `inherited` of them.
static bool fork_children(uint64_t blocks, uint64_t children, uint64_t inherited) {
  struct heap *heap = heap_new(DEFAULT_PROCESS_MEMORY_LIMIT);
  now += blocks;
  start(heap, 0, 1, blocks);
  for (uint64_t i = 0; i < children; i++) {
    struct process *child = start(heap, WIRE_HELLO_FORKED, 1 + i, inherited);
    heap_end_process(child, PROCESS_ENDED, ++now);
  }
  heap_tidy(heap, now += 10 * SECOND);
  heap_retire(heap, now);
  return heap->live.now.bytes == (int64_t)blocks && heap->processes.count == 1;
}

static bool reuse_one_address(uint64_t functions) {
  struct interner strings = {0};
  struct code_table table = {.strings = &strings};
  for (uint64_t i = 1; i <= functions; i++)
    code_table_add(&table,
                   (struct jit_code){4096, {i * 10, i * 10}, .name = i % 2 ? "odd" : "even"}, 64);
  bool is_right = true;
  struct source_line line;
  for (uint64_t i = 1; i <= functions; i++)
    is_right &= code_table_resolve(&table, 4100, i * 10 + 5, &line) &&
                strcmp(line.function, i % 2 ? "odd" : "even") == 0;
  code_table_free(&table);
  return is_right;
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  uint64_t count = strtoull(argv[2], NULL, 10);
  if (strcmp(argv[1], "jit") == 0)
    return !reuse_one_address(count);
  if (strcmp(argv[1], "fork") == 0)
    return !fork_children(count, 1, count);
  return !fork_children(count + 8, count, 8);
}
