// The recorder against a reader that takes only a little at a time, as a throttled collector does.
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/common/setting_values.h"
#include "src/preload/os/sys.h"
#include "src/preload/tracker/recorder.h"
#include "tests/unit/unit.h"

enum { BLOCKS = 100000, SPACING = 4096 };

struct stage {
  struct recorder recorder;
  struct bitset bits;
  uint32_t stack;
  uint64_t seed;
  uint64_t live[BLOCKS], known[BLOCKS]; // sizes: in truth, and to the reader
  size_t begun, ended, restored;
};

static void change(struct stage *stage, size_t block) {
  struct ledger_entry removed;
  recorder_tend(&stage->recorder);
  // Now and then a block's end goes unseen, and the next at its address replaces it.
  if (stage->live[block] == 0 || next_random(&stage->seed) % 8 == 0) {
    stage->live[block] = 1 + next_random(&stage->seed) % 1000000;
    recorder_add(&stage->recorder, (block + 1) * SPACING, stage->live[block], stage->stack);
  } else {
    assert_true(recorder_remove(&stage->recorder, (block + 1) * SPACING, &removed));
    stage->live[block] = 0;
  }
}

static void apply(struct stage *stage, const struct wire_alloc *record) {
  unsigned type = record->header.type;
  if (type == WIRE_ALLOC || type == WIRE_RESTORE || type == WIRE_FREE)
    stage->known[record->address / SPACING - 1] = type == WIRE_FREE ? 0 : record->size;
  if (type == WIRE_REPLAY_BEGIN)
    memset(stage->known, 0, sizeof stage->known);
  stage->begun += type == WIRE_REPLAY_BEGIN;
  stage->ended += type == WIRE_REPLAY_END;
  stage->restored += type == WIRE_RESTORE;
}

static void read_outbox(struct stage *stage) {
  const struct connection *connection = &stage->recorder.channel.connection;
  struct wire_outbox *outbox = connection->outbox;
  const char *ring = (const char *)outbox + WIRE_RING_OFFSET;
  while (outbox->consumed < outbox->written) {
    struct wire_alloc record;
    for (size_t i = 0; i < sizeof record; i++)
      ((char *)&record)[i] = ring[(outbox->consumed + i) % connection->ring_size];
    apply(stage, &record);
    outbox->consumed += record.header.size;
  }
}

// Returns it with all blocks live, and with a reader that has missed most of them.
static struct stage *new_stage(void) {
  struct stage *stage = calloc(1, sizeof *stage);
  struct settings settings = {
      .socket.sun_family = AF_UNIX, .interval = DEFAULT_INTERVAL, .confined = true};
  snprintf(settings.socket.sun_path, sizeof settings.socket.sun_path,
           P_tmpdir "/heapprof-replay-%lx", sys_random());
  int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  assert_int_equal(bind(listener, (void *)&settings.socket, sizeof settings.socket), 0);
  assert_int_equal(listen(listener, 1), 0);
  bitset_init(&stage->bits, BITSET_HASHED);
  recorder_start(&stage->recorder, &settings, &stage->bits, 0);
  close(listener);
  unlink(settings.socket.sun_path);

  uint64_t frame = (uintptr_t)new_stage;
  struct stack_key key = {&frame, 1, .thread = (char[WIRE_NAME_SIZE]){0}};
  stage->stack = recorder_intern(&stage->recorder, &key, stack_key_hash(&key), NULL);
  for (size_t block = 0; block < BLOCKS; block++)
    change(stage, block);
  read_outbox(stage);
  assert_true(stage->recorder.channel.connection.outbox->behind);
  stage->begun = stage->ended = 0;
  return stage;
}

static void ends_in_one_replay(size_t changes_per_reading) {
  struct stage *stage = new_stage();
  uint64_t skipped = stage->recorder.channel.skipped;
  for (int round = 0; round < 4; round++) {
    for (size_t i = 0; i < changes_per_reading; i++)
      change(stage, next_random(&stage->seed) % BLOCKS);
    read_outbox(stage);
  }
  assert_int_equal(stage->recorder.channel.skipped > skipped, changes_per_reading > 10000);
  for (uint64_t deadline = sys_now() + 60 * SECOND; stage->ended == 0;) {
    assert_true(sys_now() < deadline);
    change(stage, next_random(&stage->seed) % BLOCKS);
    read_outbox(stage);
  }
  assert_int_equal(stage->begun, 1);
  assert_in_range(stage->restored, BLOCKS / 2, BLOCKS * 5 / 4);
  assert_memory_equal(stage->known, stage->live, sizeof stage->live);
  assert_false(stage->recorder.channel.connection.outbox->behind);
  free(stage);
}

TEST(a_slow_reader_misses_no_event_during_a_replay) {
  ends_in_one_replay(500);
}

TEST(a_replay_resumes_after_the_reader_has_missed_more_events) {
  ends_in_one_replay(20000);
}

TEST(waiting_uses_up_an_allowance_that_only_running_refills) {
  uint64_t start = sys_now();
  struct stage *stage = new_stage();
  struct channel *channel = &stage->recorder.channel;
  uint64_t now = sys_now();
  assert_true(channel_allowance(channel, start) < 10 * MILLISECOND);
  uint64_t earned = channel_allowance(channel, channel->earned_until + SECOND);
  assert_in_range(earned, 1, SECOND / 20);
  assert_in_range(channel_allowance(channel, now + 100 * SECOND), earned, 100 * MILLISECOND);
  free(stage);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_slow_reader_misses_no_event_during_a_replay),
      cmocka_unit_test(a_replay_resumes_after_the_reader_has_missed_more_events),
      cmocka_unit_test(waiting_uses_up_an_allowance_that_only_running_refills),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
