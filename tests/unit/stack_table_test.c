#include "src/preload/ledger/stack_table.h"

#include "tests/unit/unit.h"

enum { DEEPEST = 128, KEEP_AT_LEAST = 256, MANY = 20000 };

static struct bitset bits;
static const char thread[WIRE_NAME_SIZE] = "worker";
static const uint16_t modules[DEEPEST] = {1, 2, 3};

// The stack with this number. It lasts until the next call.
static struct stack_key stack_numbered(uint64_t number) {
  static uint64_t frames[DEEPEST];
  size_t depth = 3 + next_random(&number) % (DEEPEST - 2);
  for (size_t i = 0; i < depth; i++)
    frames[i] = next_random(&number);
  return (struct stack_key){frames, depth, WIRE_STACK_WHOLE, .thread = thread};
}

static struct stack_entry *find(const struct stack_table *table, struct stack_key key) {
  return stack_table_find(table, &key, stack_key_hash(&key));
}

static uint32_t add(struct stack_table *table, uint64_t number) {
  struct stack_key key = stack_numbered(number);
  struct stack_entry *entry = stack_table_add(table, &key, stack_key_hash(&key), modules);
  assert_non_null(entry);
  return stack_record(entry)->header.id;
}

TEST(stacks_of_live_samples_keep_their_ids_while_others_are_dropped) {
  struct ledger ledger = {.bits = &bits};
  struct stack_table table = {.ledger = &ledger, .keep_at_least = KEEP_AT_LEAST};
  uint32_t highest_id = 0;
  for (uint64_t number = 1; number <= MANY; number++) {
    uint32_t id = add(&table, number);
    highest_id = id > highest_id ? id : highest_id;
    if (number % 100 == 0)
      ledger_put(&ledger, &(struct ledger_entry){.address = number * 16, .stack = id});
  }
  assert_in_range(highest_id, MANY / 100, 4 * MANY / 100);
  for (uint64_t number = 100; number <= MANY; number += 100) {
    struct stack_entry *entry = stack_table_get(&table, ledger_find(&ledger, number * 16)->stack);
    assert_ptr_equal(entry, find(&table, stack_numbered(number)));
    assert_int_equal(stack_modules(entry)[2], 3);
  }
}

TEST(nothing_is_dropped_while_pinned) {
  struct ledger ledger = {.bits = &bits};
  struct stack_table table = {.ledger = &ledger, .keep_at_least = KEEP_AT_LEAST, .pins = 1};
  for (uint64_t number = 1; number <= 4 * KEEP_AT_LEAST; number++)
    add(&table, number);
  for (uint64_t number = 1; number <= 4 * KEEP_AT_LEAST; number++)
    assert_non_null(find(&table, stack_numbered(number)));
}

TEST(thread_ending_and_outdating_tell_stacks_apart) {
  struct ledger ledger = {.bits = &bits};
  struct stack_table table = {.ledger = &ledger, .keep_at_least = KEEP_AT_LEAST};
  add(&table, 1);
  struct stack_key key = stack_numbered(1), cut = key, elsewhere = key;
  cut.end = WIRE_STACK_TOO_DEEP;
  elsewhere.thread = (const char[WIRE_NAME_SIZE]){"other"};
  assert_null(find(&table, cut));
  assert_null(find(&table, elsewhere));
  find(&table, key)->outdated = true;
  assert_null(find(&table, key));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(stacks_of_live_samples_keep_their_ids_while_others_are_dropped),
      cmocka_unit_test(nothing_is_dropped_while_pinned),
      cmocka_unit_test(thread_ending_and_outdating_tell_stacks_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
