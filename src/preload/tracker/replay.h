// Sends all that is live to a collector that has missed events, in steps between which the host
// runs on. Safe inside malloc; the caller holds the tracker's lock.
//
// If the collector falls behind during a replay, the replay is not begun again. Frees and
// unmappings of what the collector may know wait in a backlog, and new samples are marked for
// another pass.
#ifndef PRELOAD_TRACKER_REPLAY_H
#define PRELOAD_TRACKER_REPLAY_H

#include "include/heapprof_wire.h"
#include "src/common/basics.h"

struct recorder;

struct replay {
  bool under_way;
  bool samples_done, only_unsent, has_unsent, mappings_done;
  uint32_t stream;      // `channel.streams` when it began
  uint64_t skips_known; // how many of `channel.skipped` this replay will make up for
  uint64_t next_hash;
  uintptr_t next_mapping;
  char *backlog; // of records
  size_t backlog_start, backlog_end;
};

// Call when the channel takes records again. Begins a replay, or resumes the one under way.
void replay_start(struct recorder *recorder);

// Takes the next step of the replay under way. With `may_wait`, as for the first step and at exit,
// it goes on for as long as channel_allowance permits.
void replay_step(struct recorder *recorder, bool may_wait);

// Each counts an event that was left out. `ending` is a FREE or an UNMAP, or NULL if the collector
// never knew of what has ended.
void replay_skip_sample(struct recorder *recorder, uintptr_t address);
void replay_skip_mapping(struct recorder *recorder);
void replay_skip_ending(struct recorder *recorder, const struct wire_header *ending);

#endif
