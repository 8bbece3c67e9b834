// The library's channel against the collector's reader, in one process, so that ThreadSanitizer
// sees both sides.
#include "src/preload/channel/channel.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/ingest/stream_reader.h"
#include "src/preload/os/lock.h"
#include "src/preload/os/sys.h"
#include "tests/unit/unit.h"

enum { WRITERS = 3, RECORDS = 20000, MOST_WORDS = 40, RING_SIZE = WIRE_MAX_RECORD };
enum { UNKNOWN_TYPE = 100 };
enum transport { SOCKET, OUTBOX_ALONE, SOCKET_ALONE };

struct record {
  struct wire_header header; // its id counts the records
  uint64_t words[MOST_WORDS];
};

struct link {
  struct lock lock;
  struct channel channel;
  uint32_t written, replays;
  _Atomic bool left_out;
  struct loop loop;
  struct stream_reader reader;
};

static struct record record_number(uint32_t number) {
  uint64_t seed = number, count = next_random(&seed) % MOST_WORDS;
  struct record record = {.header = {UNKNOWN_TYPE, sizeof record.header + count * 8, number}};
  for (size_t i = 0; i < count; i++)
    record.words[i] = next_random(&seed);
  return record;
}

static void *write_records(void *argument) {
  struct link *link = argument;
  for (bool done = false; !done;) {
    if (!lock_acquire(&link->lock))
      continue;
    if (channel_tend(&link->channel, sys_now())) {
      link->replays++;
      channel_end_replay(&link->channel);
    }
    struct record record = record_number(link->written);
    done = link->written == RECORDS;
    if (!done && channel_write(&link->channel, &record.header))
      link->written++;
    else if (!done)
      link->left_out = true;
    done &=
        link->channel.connection.outbox_is_shared || link->channel.sent == link->channel.written;
    lock_release(&link->lock);
  }
  return NULL;
}

static int connect_channel(struct channel *channel, enum transport transport) {
  struct connection *connection = &channel->connection;
  connection->ring_size = RING_SIZE;
  connection->hello.pid = getpid();
  channel->confined = transport == OUTBOX_ALONE;
  connection->address.sun_family = AF_UNIX;
  snprintf(connection->address.sun_path, sizeof connection->address.sun_path,
           P_tmpdir "/heapprof-channel-%lx", sys_random());
  int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  assert_int_equal(bind(listener, (void *)&connection->address, sizeof connection->address), 0);
  assert_int_equal(listen(listener, 1), 0);

  struct rlimit files;
  getrlimit(RLIMIT_FSIZE, &files);
  if (transport == SOCKET_ALONE)
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, files.rlim_max});
  channel_open(channel, sys_now());
  setrlimit(RLIMIT_FSIZE, &files);
  assert_int_equal(channel->state, CHANNEL_READY);
  assert_int_equal(connection->outbox_is_shared, transport != SOCKET_ALONE);

  int accepted = accept(listener, NULL, NULL);
  close(listener);
  unlink(connection->address.sun_path);
  return accepted;
}

static void open_link(struct link *link, enum transport transport) {
  int accepted = connect_channel(&link->channel, transport);
  assert_true(loop_open(&link->loop));
  stream_reader_open(&link->reader, &link->loop, accepted, -1, sizeof(struct wire_hello));
  // ThreadSanitizer would take a second mapping for other memory.
  if (transport != SOCKET_ALONE) {
    link->reader.outbox = link->channel.connection.outbox;
    link->reader.ring_size = RING_SIZE;
  }
}

static void read_records(struct link *link, uint32_t number, uint32_t until) {
  for (uint64_t deadline = sys_now() + 60 * SECOND; number < until;) {
    assert_true(sys_now() < deadline);
    loop_dispatch(&link->loop, 1);
    stream_reader_begin_round(&link->reader, sys_now());
    const struct wire_header *found;
    while (number < until && (found = stream_reader_peek(&link->reader)) != NULL) {
      struct record expected = record_number(number++);
      assert_memory_equal(found, &expected, expected.header.size);
      stream_reader_skip(&link->reader, found);
    }
    assert_null(link->reader.problem);
  }
}

// The reader stops once, until the writers have given up on it.
static void carries_every_record_in_order(enum transport transport) {
  static struct link links[3];
  struct link *link = &links[transport];
  open_link(link, transport);
  pthread_t writers[WRITERS];
  for (size_t i = 0; i < WRITERS; i++)
    assert_int_equal(pthread_create(&writers[i], NULL, write_records, link), 0);

  read_records(link, 0, RECORDS / 4);
  link->left_out = false;
  for (int naps = 0; !link->left_out && naps < 10000; naps++)
    usleep(1000);
  read_records(link, RECORDS / 4, RECORDS);
  for (size_t i = 0; i < WRITERS; i++)
    pthread_join(writers[i], NULL);
  assert_true(link->left_out && link->replays >= 2);
}

TEST(socket_and_outbox) {
  carries_every_record_in_order(SOCKET);
}

TEST(outbox_alone) {
  carries_every_record_in_order(OUTBOX_ALONE);
}

TEST(socket_alone) {
  carries_every_record_in_order(SOCKET_ALONE);
}

// A program under a seccomp filter that kills may well take no sample, but it will exit.
TEST(exit_uses_the_socket_only_if_the_collector_is_silent) {
  static struct link link;
  struct channel *channel = &link.channel;
  open_link(&link, SOCKET);
  uint64_t now = sys_now();
  assert_true(channel_tend(channel, now));
  for (uint32_t number = 0; number < 2; number++) {
    struct record record = record_number(number);
    assert_true(channel_write(channel, &record.header));
  }
  stream_reader_begin_round(&link.reader, now += SECOND);
  channel_note_exit(channel, now);
  channel_tend(channel, now);
  assert_true(channel->sent < channel->written);
  channel_note_exit(channel, now += SECOND);
  channel_tend(channel, now);
  assert_int_equal(channel->sent, channel->written);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(socket_and_outbox),
      cmocka_unit_test(outbox_alone),
      cmocka_unit_test(socket_alone),
      cmocka_unit_test(exit_uses_the_socket_only_if_the_collector_is_silent),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
