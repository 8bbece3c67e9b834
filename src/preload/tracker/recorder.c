#include "src/preload/tracker/recorder.h"

#include <sys/prctl.h>

#include "src/common/setting_values.h"
#include "src/preload/os/startup.h"
#include "src/preload/os/sys.h"
#include "src/preload/python/interpreter.h"
#include "src/preload/tracker/script_log.h"

// Dense sampling gets larger buffers: it is chosen for detail, not for a small footprint.
enum {
  DENSE_BELOW_INTERVAL = 32 << 10,
  RING_SIZE = 256 << 10,
  DENSE_RING_SIZE = 4 << 20,
  STACKS_KEPT = 1 << 10,
  DENSE_STACKS_KEPT = 1 << 16,
};

bool recorder_send_status(struct recorder *recorder, enum wire_type type) {
  struct wire_status status = {
      .header = {.type = type, .size = sizeof status},
      .time = recorder->now,
      .skipped = recorder->channel.skipped,
      .lost = atomic_load_explicit(&recorder->lost, memory_order_relaxed),
  };
  recorder->lost_reported = status.lost;
  return channel_write(&recorder->channel, &status.header);
}

bool recorder_send_modules(struct recorder *recorder) {
  for (; recorder->modules_sent < recorder->modules.count; recorder->modules_sent++)
    if (!channel_write(&recorder->channel,
                       &recorder->modules.records[recorder->modules_sent + 1]->header))
      return false;
  return true;
}

__attribute__((noinline)) static bool define_stack(struct recorder *recorder,
                                                   struct stack_entry *stack) {
  if (!recorder_send_modules(recorder) ||
      !script_log_send_functions(recorder, stack_record(stack)) ||
      !channel_write(&recorder->channel, &stack_record(stack)->header))
    return false;
  stack->sent_in = recorder->replays;
  return true;
}

static inline bool send_stack(struct recorder *recorder, uint32_t id) {
  struct stack_entry *stack = stack_table_get(&recorder->stacks, id);
  return LIKELY(stack->sent_in == recorder->replays) || define_stack(recorder, stack);
}

bool recorder_send_stack(struct recorder *recorder, uint32_t id) {
  return send_stack(recorder, id);
}

__attribute__((always_inline)) static inline bool
send_sample(struct recorder *recorder, enum wire_type type, const struct ledger_entry *sample) {
  if (!send_stack(recorder, sample->stack))
    return false;
  struct wire_alloc record = {
      {type, sizeof record, sample->stack}, sample->time, sample->address, sample->size};
  return channel_write_small(&recorder->channel, &record, sizeof record);
}

bool recorder_send_restored(struct recorder *recorder, const struct ledger_entry *sample) {
  return send_sample(recorder, WIRE_RESTORE, sample);
}

void recorder_tend(struct recorder *recorder) {
  // Strictly increasing even on a coarse clock, since a sample's time is part of its identity.
  recorder->now = max_u64(sys_now(), recorder->now + 1);
  if (UNLIKELY(!channel_is_steady(&recorder->channel, recorder->now)) &&
      channel_tend(&recorder->channel, recorder->now))
    replay_start(recorder);
  else if (UNLIKELY(recorder->replay.under_way) && recorder->channel.state == CHANNEL_STREAMING)
    replay_step(recorder, false);
  if (atomic_load_explicit(&recorder->lost, memory_order_relaxed) != recorder->lost_reported)
    recorder_send_status(recorder, WIRE_LOSS);
  if (UNLIKELY(interpreter_status() != 0))
    script_log_send_status(recorder);
}

void recorder_note_exit(struct recorder *recorder) {
  channel_note_exit(&recorder->channel, sys_now());
  recorder_tend(recorder);
  replay_step(recorder, true);
}

void recorder_start(struct recorder *recorder, const struct settings *settings, struct bitset *bits,
                    uint32_t hello_flags) {
  bool dense = settings->interval < DENSE_BELOW_INTERVAL;
  recorder->now = sys_now();
  recorder->ledger.bits = bits;
  recorder->stacks.ledger = recorder->modules.ledger = &recorder->ledger;
  recorder->stacks.mappings = &recorder->mappings.table;
  recorder->mappings.enabled = settings->mappings;
  recorder->stacks.keep_at_least = dense ? DENSE_STACKS_KEPT : STACKS_KEPT;
  if (recorder->modules.unloads > 0)
    unwind_forget_code();
  interpreter_seek(settings->python, !(hello_flags & WIRE_HELLO_ATTACHED));
  module_table_add_loaded(&recorder->modules);
  interpreter_seek(settings->python, false);
  recorder->modules.confined = recorder->channel.confined = settings->confined;

  struct connection *connection = &recorder->channel.connection;
  recorder->channel.always_waits = settings->interval < DEFAULT_INTERVAL;
  connection->address = settings->socket;
  connection->ring_size = dense ? DENSE_RING_SIZE : RING_SIZE;
  struct wire_hello *hello = &connection->hello;
  memcpy(hello->magic, WIRE_MAGIC, sizeof hello->magic);
  hello->version = WIRE_VERSION;
  hello->size = sizeof *hello;
  hello->flags = hello_flags | (settings->mappings ? WIRE_HELLO_MAPPINGS : 0);
  hello->pid = (int32_t)SYS(getpid);
  hello->interval = settings->interval;
  hello->family = hello->image = sys_random();
  hello->start_time = hello->exec_time = recorder->now;
  memcpy(hello->token, settings->token, sizeof hello->token);
  hello->parent_image = 0;
  if (settings->command != NULL) {
    memcpy(hello->name, settings->name, sizeof hello->name);
    memcpy(hello->command, settings->command, sizeof hello->command);
  } else {
    SYS(prctl, PR_GET_NAME, hello->name);
    startup_command(hello->command, sizeof hello->command);
  }

  channel_open(&recorder->channel, recorder->now);
  recorder_tend(recorder);
}

void recorder_stop(struct recorder *recorder) {
  channel_close(&recorder->channel);
  mapping_log_remove(recorder, 0, UINTPTR_MAX, UINT64_MAX);
  for (size_t i = 0; i < MOST_ALLOCATOR_SITES; i++) // the next settings may not see their blocks
    recorder->mappings.allocator_sites[i] = 0;
  ledger_clear(&recorder->ledger);
  // From here on a module may be unloaded unnoticed.
  recorder->modules.unloads++;
  recorder->lost = recorder->lost_reported = recorder->channel.skipped = 0;
}

void recorder_start_in_child(struct recorder *recorder, uint64_t image) {
  struct wire_hello *hello = &recorder->channel.connection.hello;
  hello->flags |= WIRE_HELLO_FORKED;
  hello->parent_image = hello->image;
  hello->image = image;
  hello->start_time = recorder->now = max_u64(sys_now(), recorder->now + 1);
  recorder->stacks.pins = 0; // the threads that held them are not in this process
  mapping_log_start_in_child(&recorder->mappings);
  channel_open_in_child(&recorder->channel, recorder->now);
  recorder_tend(recorder);
}

uint32_t recorder_intern(struct recorder *recorder, const struct stack_key *key, uint64_t hash,
                         struct stack_entry *known) {
  struct stack_entry *stack = known;
  if (stack != NULL && stack->unloads_seen == recorder->modules.unloads)
    return stack_record(stack)->header.id;
  uint16_t *ids = recorder->module_ids;
  module_table_identify(&recorder->modules, key->frames, key->depth, ids);
  if (stack != NULL)
    stack->outdated = memcmp(stack_modules(stack), ids, key->depth * sizeof *ids) != 0;
  if (stack == NULL || stack->outdated)
    stack = stack_table_add(&recorder->stacks, key, hash, ids);
  if (stack == NULL)
    return 0;
  stack->unloads_seen = recorder->modules.unloads;
  return stack_record(stack)->header.id;
}

static struct wire_free free_record(const struct recorder *recorder, uintptr_t address) {
  return (struct wire_free){
      {.type = WIRE_FREE, .size = sizeof(struct wire_free)}, recorder->now, address};
}

__attribute__((always_inline)) static inline void
put_sample(struct recorder *recorder, enum wire_type type, const struct ledger_entry *sample) {
  bool replaces = UNLIKELY(recorder->replay.under_way) &&
                  ledger_find(&recorder->ledger, sample->address) != NULL;
  if (!ledger_put(&recorder->ledger, sample)) {
    recorder_count_lost(recorder);
  } else if (!send_sample(recorder, type, sample)) {
    struct wire_free replaced = free_record(recorder, sample->address);
    if (replaces)
      replay_skip_ending(recorder, &replaced.header);
    replay_skip_sample(recorder, sample->address);
  }
}

void recorder_add(struct recorder *recorder, uintptr_t address, uint64_t size, uint32_t stack) {
  if (size > WIRE_MAX_BLOCK) {
    recorder_count_lost(recorder);
    return;
  }
  struct ledger_entry sample = {address, size, recorder->now, .stack = stack};
  mapping_log_note_block(recorder, address);
  put_sample(recorder, WIRE_ALLOC, &sample);
  slab_survey_step(recorder, size, false);
}

bool recorder_remove(struct recorder *recorder, uintptr_t address, struct ledger_entry *removed) {
  if (!ledger_take(&recorder->ledger, address, removed))
    return false;
  if (removed->module != 0) {
    recorder->modules.unloads++;
    unwind_forget_code();
    interpreter_forget((const struct link_map *)address);
  }
  if (removed->stack == 0)
    return false;
  struct wire_free record = free_record(recorder, address);
  if (!channel_write_small(&recorder->channel, &record, sizeof record))
    replay_skip_ending(recorder, removed->unsent ? NULL : &record.header);
  removed->unsent = false;
  slab_survey_step(recorder, removed->size, true);
  return true;
}

void recorder_restore(struct recorder *recorder, const struct ledger_entry *sample) {
  put_sample(recorder, WIRE_RESTORE, sample);
}
