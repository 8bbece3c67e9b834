#include "src/preload/ledger/mapping_table.h"

#include <pthread.h>

#include "tests/unit/unit.h"

enum { PAGES = 4000, STEPS = 60000 };

static void remove_range(struct mapping_table *table, uintptr_t start, uintptr_t end) {
  struct mapping *mapping;
  while ((mapping = mapping_table_next(table, start)) != NULL && mapping->start < end)
    assert_true(mapping_table_cut(table, mapping, max_u64(start, mapping->start),
                                  min_u64(end, mapping->end)));
}

static void assert_agrees(const struct mapping_table *table, const uint32_t *owners) {
  for (uintptr_t page = 0; page < PAGES; page++) {
    const struct mapping *mapping = mapping_table_find(table, page);
    assert_int_equal(mapping == NULL ? 0 : mapping->stack, owners[page]);
    assert_int_equal(mapping_table_may_overlap(table, page, page + 1), owners[page] != 0);
  }
}

TEST(agrees_with_a_model_of_each_page) {
  static uint32_t owners[PAGES];
  struct mapping_table table = {0};
  uint64_t seed = 1;
  for (uint32_t step = 1; step <= STEPS; step++) {
    uintptr_t start = next_random(&seed) % PAGES;
    uintptr_t end = min_u64(start + 1 + next_random(&seed) % (step % 50 == 0 ? 200 : 8), PAGES);
    uint32_t owner = next_random(&seed) % 3 == 0 ? 0 : step;
    remove_range(&table, start, end);
    if (owner != 0)
      assert_true(mapping_table_add(&table, &(struct mapping){start, end, .stack = owner}));
    for (uintptr_t page = start; page < end; page++)
      owners[page] = owner;
    if (step % 3000 == 0)
      mapping_table_repair(&table);
    if (step % 1000 == 0)
      assert_agrees(&table, owners);
  }
}

// The search without the lock gives up on a long path, and then says that there may be an overlap.
TEST(stays_shallow_when_addresses_come_in_order) {
  struct mapping_table table = {0};
  for (uintptr_t at = 400000; at > 0; at -= 2)
    assert_true(mapping_table_add(&table, &(struct mapping){at, at + 1, .stack = 1}));
  for (uintptr_t at = 1; at < 400000; at += 2)
    assert_false(mapping_table_may_overlap(&table, at, at + 1));
}

static struct mapping_table shared;
static _Atomic bool finished;

static void *change_odd_pages(void *unused) {
  uint64_t seed = 2;
  for (int step = 0; step < 10 * STEPS; step++) {
    uintptr_t page = next_random(&seed) % (20 * PAGES) | 1;
    struct mapping *mapping = mapping_table_find(&shared, page);
    if (mapping != NULL)
      mapping_table_cut(&shared, mapping, page, page + 1);
    else
      mapping_table_add(&shared, &(struct mapping){page, page + 1, .stack = 1});
  }
  finished = true;
  return unused;
}

TEST(a_search_without_the_lock_misses_nothing) {
  enum { KEPT = 32, APART = 20 * PAGES / KEPT };
  for (uintptr_t page = 0; page < KEPT * APART; page += APART)
    assert_true(mapping_table_add(&shared, &(struct mapping){page, page + 1, .stack = 1}));
  pthread_t writer;
  assert_int_equal(pthread_create(&writer, NULL, change_odd_pages, NULL), 0);
  size_t missed = 0;
  for (uintptr_t page = 0; !finished; page = (page + APART) % (KEPT * APART))
    missed += !mapping_table_may_overlap(&shared, page, page + 1);
  pthread_join(writer, NULL);
  assert_int_equal(missed, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(agrees_with_a_model_of_each_page),
      cmocka_unit_test(stays_shallow_when_addresses_come_in_order),
      cmocka_unit_test(a_search_without_the_lock_misses_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
