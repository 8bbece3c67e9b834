// Streams of records from two related hosts, then every profile that can be made from them.
// Each step takes a byte that chooses the host and what happens, and then perhaps a record.
#include <string.h>
#include <unistd.h>

#include "src/ingest/records.h"
#include "src/outputs/heap_job.h"
#include "src/outputs/retirement.h"
#include "src/symbols/binaries.h"
#include "tests/fuzz/fuzz.h"

enum { MEMORY_LIMIT = 32 << 10, HISTORY_LIMIT = 4 << 10, HIGHEST_STACK_ID = 1 << 12 };

static struct process *add_process(struct heap *heap, int32_t pid, uint64_t interval) {
  struct wire_hello hello = {.flags = pid > 1 ? WIRE_HELLO_FORKED : 0,
                             .pid = pid,
                             .interval = interval,
                             .start_time = (uint64_t)pid * 64};
  struct host_identity identity = {.start_time = hello.start_time, .reader.uid = getuid()};
  return heap_add_process(heap, &hello, &identity, getuid());
}

static void mark_accepted(enum wire_type type) {
  if (type == WIRE_ALLOC)
    FUZZ_MUST_REACH(block);
  else if (type == WIRE_MAP)
    FUZZ_MUST_REACH(mapping);
  else if (type == WIRE_FUNCTION)
    FUZZ_MUST_REACH(script);
}

// Returns the bytes used. The copy has the exact size, so that reading past it is caught.
static size_t feed(struct process *process, const uint8_t *data, size_t size) {
  struct wire_header header;
  if (size < sizeof header)
    return size;
  memcpy(&header, data, sizeof header);
  if (record_check_header(&header) != NULL || header.size > size)
    return 0;
  struct wire_header *record = must_copy(data, header.size);
  if (record->type == WIRE_MODULE) { // keeps the fuzzer away from this machine's files
    char *path = ((struct wire_module *)record)->path;
    path[0] = '\0';
  }
  bool is_slow =
      record->type == WIRE_STACK && record->id > HIGHEST_STACK_ID && record->id < WIRE_MAX_STACKS;
  if (!is_slow && record_apply(process, record) != NULL)
    heap_end_process(process, PROCESS_REPLACED, 0);
  else
    mark_accepted(header.type);
  free(record);
  return header.size;
}

static int64_t live_bytes(struct heap *heap, struct heap_filter filter) {
  struct recording *recording = heap_record_now(heap, &filter);
  int64_t live = recording_total(recording, LIVE).bytes;
  recording_free(recording);
  return live;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size >= sizeof(struct wire_hello)) {
    struct wire_hello hello;
    memcpy(&hello, data, sizeof hello);
    FUZZ_CHECK(hello_check(&hello) != NULL || hello.interval > 0);
  }
  struct binary_store *binaries = binary_store_new(NULL);
  struct heap *heap = heap_new(MEMORY_LIMIT);
  heap->binaries = binaries;
  heap->retired = retired_processes_new();
  heap->history_budget = HISTORY_LIMIT;
  struct process *hosts[] = {add_process(heap, 1, 4096), add_process(heap, 2, 4096)};
  uint64_t now = 0;
  for (size_t at = 0; at < size;) {
    uint8_t choice = data[at++];
    struct process *process = hosts[choice % 2];
    if (choice >= 254)
      heap_tidy(heap, now += 10 * SECOND);
    else if (process->state == PROCESS_RUNNING && choice >= 252)
      heap_end_process(process, PROCESS_ENDED, now);
    else if (process->state == PROCESS_RUNNING)
      at += feed(process, data + at, size - at);
  }
  FUZZ_CHECK(live_bytes(heap, (struct heap_filter){0}) == heap->live.now.bytes);
  FUZZ_CHECK(live_bytes(heap, (struct heap_filter){.detail = DETAIL_BY_NAME}) ==
             heap->live.now.bytes);
  FUZZ_CHECK(live_bytes(heap, (struct heap_filter){.only = hosts[1], .older_than = 1}) <=
             hosts[1]->held.now.bytes);

  for (size_t i = 0; i < COUNT_OF(hosts); i++)
    if (hosts[i]->state == PROCESS_RUNNING)
      heap_end_process(hosts[i], PROCESS_REPLACED, now);
  FUZZ_CHECK(heap->live.now.bytes == 0);
  retired_processes_free(heap->retired);
  heap_free(heap);
  binary_store_free(binaries);
  return 0;
}
