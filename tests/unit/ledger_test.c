#include "src/preload/ledger/ledger.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "src/preload/os/lock.h"
#include "tests/unit/unit.h"

enum { THREADS = 4, ADDRESSES = 40000, STEPS = 120000, SHARING_A_BIT = 4 };

static struct bitset sets[6];

static struct ledger new_ledger(enum bitset_kind kind) {
  static size_t used;
  bitset_init(&sets[used], kind);
  return (struct ledger){.bits = &sets[used++]};
}

// In either bitset, most of each SHARING_A_BIT addresses in a row have the same key.
static uintptr_t address_of(size_t i) {
  return UINT64_C(0x7f0000000000) + i / SHARING_A_BIT * 48 + i % SHARING_A_BIT;
}

struct game {
  struct ledger ledger;
  struct lock lock;
  uint64_t sizes[ADDRESSES]; // the model: 0 is absent
  _Atomic size_t players, mistakes;
};

// Does as free does: looks at the bit without the lock, and at the ledger only if that is set.
static bool release(struct game *game, size_t i) {
  struct ledger_entry entry = {0};
  bool taken = false;
  if (bitset_may_contain(game->ledger.bits, address_of(i)) && lock_acquire(&game->lock)) {
    taken = ledger_take(&game->ledger, address_of(i), &entry);
    lock_release(&game->lock);
  }
  bool right = taken == (game->sizes[i] != 0) && entry.size == game->sizes[i];
  game->sizes[i] = 0;
  return right;
}

static bool put(struct game *game, size_t i, uint64_t size) {
  if (!lock_acquire(&game->lock))
    return false;
  bool done = ledger_put(&game->ledger, &(struct ledger_entry){address_of(i), size, .stack = 1});
  lock_release(&game->lock);
  game->sizes[i] = size;
  return done;
}

// Fills the ledger and then nearly empties it, so that it both grows and shrinks.
static void *play(void *argument) {
  struct game *game = argument;
  size_t number = game->players++;
  uint64_t seed = number;
  for (uint64_t step = 1; step <= STEPS; step++) {
    size_t i = next_random(&seed) % (ADDRESSES / THREADS) * THREADS + number;
    bool puts = next_random(&seed) % 100 < (step < STEPS / 2 ? 70 : 2);
    game->mistakes += !(puts ? put(game, i, step) : release(game, i));
  }
  return NULL;
}

static void agrees_with_a_model_under_threads(enum bitset_kind kind) {
  struct game *game = calloc(1, sizeof *game);
  game->ledger = new_ledger(kind);
  pthread_t threads[THREADS];
  for (size_t t = 0; t < THREADS; t++)
    assert_int_equal(pthread_create(&threads[t], NULL, play, game), 0);
  for (size_t t = 0; t < THREADS; t++)
    pthread_join(threads[t], NULL);
  assert_int_equal(game->mistakes, 0);

  size_t live = 0, visited = 0, cursor = 0;
  for (size_t i = 0; i < ADDRESSES; i++)
    live += game->sizes[i] != 0;
  while (ledger_next(&game->ledger, &cursor) != NULL)
    visited++;
  assert_true(live > 0);
  assert_int_equal(ledger_count(&game->ledger), live);
  assert_int_equal(visited, live);

  assert_true(ledger_repair(&game->ledger));
  for (size_t i = 0; i < ADDRESSES; i++)
    assert_true(release(game, i));
  for (size_t i = 0; i < ADDRESSES; i++)
    assert_false(bitset_may_contain(game->ledger.bits, address_of(i)));
  free(game);
}

TEST(agrees_with_a_model_behind_the_hashed_bitset) {
  agrees_with_a_model_under_threads(BITSET_HASHED);
}

TEST(agrees_with_a_model_behind_the_exact_bitset) {
  agrees_with_a_model_under_threads(BITSET_EXACT);
}

TEST(a_shared_bit_stays_set_until_its_last_sample_goes) {
  struct ledger ledger = new_ledger(BITSET_HASHED);
  uintptr_t first = address_of(0), second = first + (1 << 20);
  while (bitset_key(ledger.bits, second) != bitset_key(ledger.bits, first))
    second += 8;
  struct ledger_entry entry;
  assert_true(ledger_put(&ledger, &(struct ledger_entry){.address = first}));
  assert_false(ledger_take(&ledger, second, &entry)); // an unsampled free
  assert_true(bitset_contains(ledger.bits, first));
  assert_true(ledger_put(&ledger, &(struct ledger_entry){.address = second}));
  assert_true(ledger_take(&ledger, first, &entry));
  assert_true(bitset_contains(ledger.bits, second));
  assert_true(ledger_take(&ledger, second, &entry));
  assert_false(bitset_contains(ledger.bits, second));
}

enum { STAYING = 3000 };

static bool count_visit(struct ledger_entry *entry, void *visits) {
  if (entry->size < STAYING)
    ((size_t *)visits)[entry->size]++;
  return true;
}

TEST(a_visit_in_steps_meets_each_lasting_entry_once_while_the_table_grows_and_shrinks) {
  struct ledger ledger = new_ledger(BITSET_HASHED);
  size_t *visits = calloc(STAYING, sizeof *visits), count = 0, passes = 0;
  struct ledger_entry entry;
  for (bool growing = true; growing || count > STAYING; passes++) {
    for (; count < STAYING; count++)
      assert_true(ledger_put(&ledger, &(struct ledger_entry){address_of(count), .size = count}));
    uint64_t cursor = 0;
    do {
      assert_true(ledger_visit_some(&ledger, &cursor, count_visit, visits));
      growing &= count < 100 * STAYING;
      for (int i = 0; i < 40 && growing; i++, count++)
        assert_true(ledger_put(&ledger, &(struct ledger_entry){address_of(count), .size = count}));
      for (int i = 0; i < 40 && !growing && count > STAYING; i++)
        assert_true(ledger_take(&ledger, address_of(--count), &entry));
    } while (cursor != 0);
    for (size_t i = 0; i < STAYING; i++)
      assert_int_equal(visits[i], passes + 1);
  }
  free(visits);
}

static long page_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

// To fill a new table at once would touch thousands of pages.
TEST(no_change_moves_much_of_the_table_and_a_repair_midway_loses_nothing) {
  assert_true(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0 || errno == EINVAL); // as under qemu
  enum { JUST_AFTER_A_RESIZE_BEGAN = (1 << 18) / 8 * 5 + 200 };
  struct ledger ledger = new_ledger(BITSET_HASHED);
  for (size_t i = 0; i < JUST_AFTER_A_RESIZE_BEGAN; i++) {
    long before = page_faults();
    assert_true(ledger_put(&ledger, &(struct ledger_entry){.address = address_of(i)}));
    assert_in_range(page_faults() - before, 0, 200);
  }
  assert_true(ledger_repair(&ledger));
  assert_int_equal(ledger_count(&ledger), JUST_AFTER_A_RESIZE_BEGAN);
  for (size_t i = 0; i < JUST_AFTER_A_RESIZE_BEGAN; i++)
    assert_non_null(ledger_find(&ledger, address_of(i)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(agrees_with_a_model_behind_the_hashed_bitset),
      cmocka_unit_test(agrees_with_a_model_behind_the_exact_bitset),
      cmocka_unit_test(a_shared_bit_stays_set_until_its_last_sample_goes),
      cmocka_unit_test(
          a_visit_in_steps_meets_each_lasting_entry_once_while_the_table_grows_and_shrinks),
      cmocka_unit_test(no_change_moves_much_of_the_table_and_a_repair_midway_loses_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
