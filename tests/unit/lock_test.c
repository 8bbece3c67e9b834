#include "src/preload/os/lock.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "src/preload/ledger/ledger.h"
#include "src/preload/os/sys.h"
#include "tests/unit/unit.h"

enum { THREADS = 4, TURNS = 50000, SAMPLES = 100000 };

static struct lock shared;
static size_t counter;

static void *count(void *argument) {
  for (int turn = 0; turn < TURNS && lock_acquire(&shared); turn++) {
    size_t before = counter;
    if (turn % 4096 == 0)
      sched_yield(); // so that the others go to sleep
    counter = before + 1;
    lock_release(&shared);
  }
  return argument;
}

TEST(one_thread_has_it_at_a_time) {
  pthread_t threads[THREADS];
  for (size_t i = 0; i < THREADS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, count, NULL), 0);
  for (size_t i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  assert_int_equal(counter, THREADS * TURNS);
}

TEST(a_holder_that_never_leaves_is_waited_for_once) {
  struct lock lock = {0};
  assert_true(lock_acquire(&lock));
  uint64_t start = sys_now();
  assert_false(lock_acquire(&lock));
  assert_true(sys_now() - start >= SECOND);
  for (int i = 0; i < 1000; i++) // would take half an hour if each one waited
    assert_false(lock_acquire(&lock));
  lock_release(&lock);
  assert_true(lock_acquire(&lock));
}

static void *take_turn(void *lock) {
  return lock_acquire(lock) ? lock : NULL;
}

// Rehashing or replaying tens of millions of samples takes seconds.
TEST(a_holder_that_is_working_through_the_ledger_is_waited_for) {
  static struct bitset bits;
  struct ledger ledger = {.bits = &bits};
  bitset_init(&bits, BITSET_HASHED);
  for (uintptr_t address = 16; address <= 16 * SAMPLES; address += 16)
    assert_true(ledger_put(&ledger, &(struct ledger_entry){.address = address}));

  struct lock lock = {0};
  pthread_t waiter;
  assert_true(lock_acquire(&lock));
  assert_int_equal(pthread_create(&waiter, NULL, take_turn, &lock), 0);
  for (size_t cursor = 0, seen = 0; ledger_next(&ledger, &cursor) != NULL; seen++)
    if (seen % (SAMPLES / 25) == 0)
      usleep(100000);
  lock_release(&lock);
  void *result;
  pthread_join(waiter, &result);
  assert_non_null(result);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(one_thread_has_it_at_a_time),
      cmocka_unit_test(a_holder_that_never_leaves_is_waited_for_once),
      cmocka_unit_test(a_holder_that_is_working_through_the_ledger_is_waited_for),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
