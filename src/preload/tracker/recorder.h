// Keeps the ledger and the collector's picture of it in step. Safe inside malloc; the caller holds
// the tracker's lock, which makes the stream's order that of the ledger's changes.
#ifndef PRELOAD_TRACKER_RECORDER_H
#define PRELOAD_TRACKER_RECORDER_H

#include "src/preload/channel/channel.h"
#include "src/preload/ledger/module_table.h"
#include "src/preload/ledger/stack_table.h"
#include "src/preload/tracker/mapping_log.h"
#include "src/preload/tracker/replay.h"
#include "src/preload/tracker/settings.h"
#include "src/preload/tracker/slab_survey.h"

enum { RECORDER_MAX_DEPTH = 128 };

struct recorder {
  _Atomic uint64_t lost; // events that reached neither ledger nor stream; needs no lock
  uint64_t lost_reported;
  uint64_t now;
  uint32_t replays, modules_sent;
  uint64_t interpreter_sent;    // its status,
  uint32_t interpreter_sent_in; // and in which replay
  struct ledger ledger;
  struct stack_table stacks;
  struct mapping_log mappings;
  struct slab_survey slabs;
  struct replay replay;
  struct channel channel;
  uint16_t module_ids[RECORDER_MAX_DEPTH]; // scratch, kept off the host's stack
  struct module_table modules;
};

// `recorder` is all zeros, or stopped. `hello_flags` are passed to the collector.
void recorder_start(struct recorder *recorder, const struct settings *settings, struct bitset *bits,
                    uint32_t hello_flags);

// Hangs up, and forgets all samples and mappings.
void recorder_stop(struct recorder *recorder);

static inline bool recorder_is_attached(const struct recorder *recorder) {
  return recorder->channel.connection.hello.flags & WIRE_HELLO_ATTACHED;
}

// Starts a stream of this process's own, in a new child of fork.
void recorder_start_in_child(struct recorder *recorder, uint64_t image);

// Brings the clock, the connection and the count of losses up to date. Call before each change.
void recorder_tend(struct recorder *recorder);

// Tells the collector that the process is exiting, and does its best to bring it up to date.
void recorder_note_exit(struct recorder *recorder);

// Returns the stack's id, and makes sure that the unloading of its modules will be noticed. `known`
// is what stack_table_find gave for it since the lock was taken. Returns 0 if memory is short.
uint32_t recorder_intern(struct recorder *recorder, const struct stack_key *key, uint64_t hash,
                         struct stack_entry *known);

// Changes whenever a stack id or a code address may have come to mean something else.
static inline uint32_t recorder_epoch(const struct recorder *recorder) {
  return recorder->stacks.rebuilds + recorder->modules.unloads;
}

// Each returns false if a record was left out. Modules and stacks are defined only once.
bool recorder_send_status(struct recorder *recorder, enum wire_type type);
bool recorder_send_modules(struct recorder *recorder);
bool recorder_send_stack(struct recorder *recorder, uint32_t id);
bool recorder_send_restored(struct recorder *recorder, const struct ledger_entry *sample);

void recorder_add(struct recorder *recorder, uintptr_t address, uint64_t size, uint32_t stack);

// Returns false if there is no sample at `address`.
bool recorder_remove(struct recorder *recorder, uintptr_t address, struct ledger_entry *removed);

// Puts back a removed sample. The caller has kept its stack id valid through `stacks.pins`.
void recorder_restore(struct recorder *recorder, const struct ledger_entry *sample);

// Needs no lock, since a lock that is never released again is one cause of losses.
static inline void recorder_count_lost(struct recorder *recorder) {
  uint64_t before = atomic_fetch_add_explicit(&recorder->lost, 1, memory_order_relaxed);
  connection_show_lost(&recorder->channel.connection, before + 1);
}

#endif
