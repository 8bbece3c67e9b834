// Keeps the table of mappings and the collector's picture of it in step. Safe inside malloc; the
// caller holds the tracker's lock.
#ifndef PRELOAD_TRACKER_MAPPING_LOG_H
#define PRELOAD_TRACKER_MAPPING_LOG_H

#include "src/preload/ledger/mapping_table.h"

enum { MOST_ALLOCATOR_SITES = 16 };

struct recorder;

struct mapping_log {
  struct mapping_table table;
  bool enabled;
  // These are also used without the lock.
  _Atomic uint64_t latest;     // the time of the newest mapping
  _Atomic uint32_t unmappings; // calls under way, whose ranges may be mapped again by now
  _Atomic bool is_thinned;     // mappings come too fast for all to be recorded
  _Atomic uintptr_t allocator_sites[MOST_ALLOCATOR_SITES]; // where allocators call mmap
  uint64_t paid_until;                                     // see `is_thinned`
};

// Records `mapping` as of now, in place of whatever it overlaps.
void mapping_log_add(struct recorder *recorder, struct mapping mapping);

// Takes the range out of all mappings that were recorded up to `time`.
void mapping_log_remove(struct recorder *recorder, uintptr_t start, uintptr_t end, uint64_t time);

// Tells the collector of a mapping that has been changed in place.
void mapping_log_update(struct recorder *recorder, const struct mapping *mapping);

// A sampled block inside a mapping shows that an allocator made that mapping. Its memory is counted
// as blocks, so all mappings from the same call site of mmap are dropped, now and later.
void mapping_log_note_block(struct recorder *recorder, uintptr_t address);

// Whether the call of mmap at `site` has been found to be an allocator's. Needs no lock.
bool mapping_log_is_allocator(const struct mapping_log *log, uintptr_t site);

// Sends the next mapping, from a zero `*cursor` until that is zero again. Returns false if the
// channel stopped taking records.
bool mapping_log_replay_next(struct recorder *recorder, uintptr_t *cursor);

// Call in a new child of fork, before its replay. Drops the stacks of the threads that it lacks.
void mapping_log_start_in_child(struct mapping_log *log);

#endif
