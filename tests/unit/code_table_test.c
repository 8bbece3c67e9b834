#include "tests/unit/unit.h"

#include <stdio.h>

#include "src/base/interner.h"
#include "src/symbols/jit/code_table.h"

static struct interner strings;
static struct code_table table;

static int reset(__attribute__((unused)) void **state) {
  code_table_free(&table);
  interner_clear(&strings);
  table = (struct code_table){.strings = &strings};
  return 0;
}

static void add(uint64_t start, uint64_t size, uint64_t earliest, uint64_t latest,
                const char *name) {
  struct jit_code code = {start, {earliest, latest}, .name = intern(&strings, name)};
  code_table_add(&table, code, size);
}

static const char *name_at(uint64_t address, uint64_t time) {
  struct source_line line;
  return code_table_resolve(&table, address, time, &line) ? line.function : "none";
}

struct model_entry {
  uint64_t start, end, arrived, removed;
};

static struct model_entry *model_at(struct model_entry *model, size_t count, uint64_t address,
                                    uint64_t time) {
  while (count-- > 0)
    if (model[count].start <= address && address < model[count].end && model[count].arrived <= time)
      return &model[count];
  return NULL;
}

// Enough steps to fill three levels, with a look-up or a removal between any two additions.
TEST(overlapping_additions_and_removals_match_a_plain_list) {
  enum { STEPS = 12000, SPACE = 1 << 18 };
  static struct model_entry model[STEPS];
  uint64_t seed = 1;
  size_t removals = 0, hits = 0;
  char name[32];
  for (size_t count = 1; count <= STEPS; count++) {
    uint64_t now = count * SECOND, start = next_random(&seed) % SPACE;
    uint64_t size = 1 + next_random(&seed) % (count % 500 == 0 ? SPACE / 4 : 200);
    snprintf(name, sizeof name, "%zu", count - 1);
    add(start, size, now, now, name);
    model[count - 1] = (struct model_entry){start, start + size, now, 0};

    size_t recent = count - 1 - next_random(&seed) % min_u64(count, count % 2 ? 8 : STEPS);
    uint64_t address = model[recent].start;
    if (count % 3 == 0) {
      struct model_entry *newest = model_at(model, count, address, now);
      bool expected = newest->start == address && newest->removed == 0;
      assert_int_equal(code_table_remove(&table, address, now, &(struct jit_code){0}), expected);
      newest->removed = expected ? now : newest->removed;
      removals += expected;
    }
    address += next_random(&seed) % 200;
    uint64_t time = count % 4 < 2 ? now : next_random(&seed) % count * SECOND;
    const struct model_entry *found = model_at(model, count, address, time);
    bool there = found != NULL && (found->removed == 0 || time < found->removed);
    if (there)
      snprintf(name, sizeof name, "%td", found - model);
    assert_string_equal(name_at(address, time), there ? name : "none");
    hits += there;
  }
  assert_true(removals > STEPS / 10 && hits > STEPS / 4 && table.levels[2].count > 0);
}

// Were each look-up to visit every code at its address, this would take 10^10 steps.
TEST(a_much_reused_address_is_named_at_every_time) {
  enum { CODES = 100000, OFFSET = 90 };
  static size_t covering[CODES + 1]; // the last code, up to each, that is long enough
  uint64_t seed = 1;
  char name[32];
  for (size_t i = 1; i <= CODES; i++) {
    uint64_t size = i == 1 ? 100 : 1 + next_random(&seed) % 100, shift = i % 3 * 16;
    snprintf(name, sizeof name, "%zu", i);
    add(0x1000 - shift, size + shift, i * SECOND, i * SECOND, name);
    add(0x9000, 16, i * SECOND, (CODES + i) * SECOND, name);
    covering[i] = size > OFFSET ? i : covering[i - 1];
  }
  for (size_t i = 4; i <= CODES; i++) {
    snprintf(name, sizeof name, "%zu", covering[i]);
    assert_string_equal(name_at(0x1000 + OFFSET, i * SECOND), name);
    snprintf(name, sizeof name, "1 or ... or %zu", i);
    assert_string_equal(name_at(0x9000, i * SECOND), name);
  }
}

TEST(a_name_that_is_in_doubt_says_so) {
  add(0x1000, 16, 0, 10 * SECOND, "first");
  add(0x1000, 16, 20 * SECOND, 30 * SECOND, "second");
  assert_string_equal(name_at(0x1000, 5 * SECOND), "first");
  assert_string_equal(name_at(0x1000, 15 * SECOND), "first");
  assert_string_equal(name_at(0x1000, 25 * SECOND), "first or second");
  add(0x1000, 16, 20 * SECOND, 30 * SECOND, "third");
  assert_string_equal(name_at(0x1000, 25 * SECOND), "first or second or third");
  add(0x1000, 16, 20 * SECOND, 30 * SECOND, "fourth");
  assert_string_equal(name_at(0x1000, 25 * SECOND), "first or ... or fourth");
  assert_string_equal(name_at(0x1000, 30 * SECOND), "fourth");
}

TEST(only_code_without_a_time_stamp_names_earlier_samples) {
  add(0x1000, 16, 20 * SECOND, 30 * SECOND, "published late");
  add(0x2000, 16, 20 * SECOND, 20 * SECOND, "loaded later");
  assert_string_equal(name_at(0x1000, SECOND), "published late");
  assert_string_equal(name_at(0x2000, SECOND), "none");
}

TEST(a_full_table_names_nothing_after_it_filled) {
  add(0x1000, 16, SECOND, SECOND, "old");
  table.text_size = CODE_TABLE_MAX_TEXT + 1;
  add(0x1000, 16, 3 * SECOND, 3 * SECOND, "new");
  assert_string_equal(name_at(0x1000, 2 * SECOND), "old");
  assert_string_equal(name_at(0x1000, 4 * SECOND), "none");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(overlapping_additions_and_removals_match_a_plain_list, reset),
      cmocka_unit_test_setup(a_much_reused_address_is_named_at_every_time, reset),
      cmocka_unit_test_setup(a_name_that_is_in_doubt_says_so, reset),
      cmocka_unit_test_setup(only_code_without_a_time_stamp_names_earlier_samples, reset),
      cmocka_unit_test_setup(a_full_table_names_nothing_after_it_filled, reset),
  };
  return cmocka_run_group_tests(tests, NULL, reset);
}
