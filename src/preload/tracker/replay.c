#include "src/preload/tracker/replay.h"

#include "src/preload/os/lock.h"
#include "src/preload/os/sys.h"
#include "src/preload/tracker/recorder.h"

#define STEP_TIME (MILLISECOND / 4)

// Only the part that is used takes memory. If it overflows, the replay begins again.
enum { BACKLOG_SIZE = 8 << 20 };

static void drop_backlog(struct replay *replay) {
  char *backlog = replay->backlog;
  replay->backlog = NULL; // first, so that a child forked now does not unmap it again
  sys_unmap(backlog, BACKLOG_SIZE);
  replay->backlog_start = replay->backlog_end = 0;
}

static void begin(struct recorder *recorder) {
  const struct channel *channel = &recorder->channel;
  drop_backlog(&recorder->replay);
  recorder->replay = (struct replay){.stream = channel->streams, .skips_known = channel->skipped};
  recorder->replays++;
  recorder->modules_sent = 0;
  recorder->replay.under_way = recorder_send_status(recorder, WIRE_REPLAY_BEGIN);
  if (recorder->replay.under_way && recorder_send_modules(recorder))
    replay_step(recorder, true);
}

void replay_start(struct recorder *recorder) {
  struct replay *replay = &recorder->replay;
  struct channel *channel = &recorder->channel;
  if (!replay->under_way || replay->stream != channel->streams ||
      replay->skips_known != channel->skipped) {
    begin(recorder);
    return;
  }
  // No later event may overtake these, since it may be about the same address.
  while (replay->backlog_start < replay->backlog_end) {
    const struct wire_header *record = (const void *)(replay->backlog + replay->backlog_start);
    if (!channel_has_room(channel, 0)) {
      channel_fall_behind(channel);
      return;
    }
    if (!channel_write(channel, record))
      return;
    replay->backlog_start += record->size;
  }
  drop_backlog(replay);
}

static bool restore(struct ledger_entry *sample, void *context) {
  struct recorder *recorder = context;
  if (sample->stack == 0 || (recorder->replay.only_unsent && !sample->unsent))
    return true;
  if (!recorder_send_restored(recorder, sample))
    return false;
  if (sample->unsent) // a needless store would copy a page that a forked child shares
    sample->unsent = false;
  return true;
}

// Returns false if the channel stopped taking records.
static bool send_some(struct recorder *recorder) {
  struct replay *replay = &recorder->replay;
  if (!replay->samples_done) {
    if (!ledger_visit_some(&recorder->ledger, &replay->next_hash, restore, recorder))
      return false;
    replay->samples_done = replay->next_hash == 0;
  } else if (replay->has_unsent) {
    replay->only_unsent = true;
    replay->samples_done = replay->has_unsent = false;
  } else if (!replay->mappings_done) {
    if (!mapping_log_replay_next(recorder, &replay->next_mapping))
      return false;
    replay->mappings_done = replay->next_mapping == 0;
  } else {
    if (!recorder_send_modules(recorder) || !recorder_send_status(recorder, WIRE_REPLAY_END))
      return false;
    replay->under_way = false;
    channel_end_replay(&recorder->channel);
  }
  return true;
}

void replay_step(struct recorder *recorder, bool may_wait) {
  struct channel *channel = &recorder->channel;
  uint64_t now = sys_now();
  uint64_t patience = may_wait || channel->always_waits ? channel_allowance(channel, now) : 0;
  for (uint64_t deadline = now + patience + STEP_TIME; recorder->replay.under_way && now < deadline;
       now = sys_now()) {
    if (!channel_has_room(channel, patience == 0 ? 0 : deadline) || !send_some(recorder))
      return;
    lock_show_progress();
  }
}

// Returns false if there is no replay that could make up for it.
static bool count_skipped(struct recorder *recorder) {
  channel_count_skipped(&recorder->channel);
  recorder->replay.skips_known++;
  return recorder->replay.under_way && recorder->channel.state == CHANNEL_BEHIND;
}

void replay_skip_sample(struct recorder *recorder, uintptr_t address) {
  if (count_skipped(recorder))
    ledger_find(&recorder->ledger, address)->unsent = recorder->replay.has_unsent = true;
}

void replay_skip_mapping(struct recorder *recorder) {
  count_skipped(recorder);
  recorder->replay.mappings_done = false;
  recorder->replay.next_mapping = 0;
}

void replay_skip_ending(struct recorder *recorder, const struct wire_header *ending) {
  struct replay *replay = &recorder->replay;
  if (!count_skipped(recorder) || ending == NULL)
    return;
  if (replay->backlog == NULL)
    replay->backlog = sys_map(BACKLOG_SIZE);
  if (replay->backlog == NULL || replay->backlog_end + ending->size > BACKLOG_SIZE) {
    drop_backlog(replay);
    replay->under_way = false;
    return;
  }
  memcpy(replay->backlog + replay->backlog_end, ending, ending->size);
  replay->backlog_end += ending->size;
}
