#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/interner.h"
#include "src/base/map.h"
#include "src/base/memory.h"
#include "src/base/text.h"
#include "tests/unit/unit.h"

static bool is_same(const void *item, const void *key) {
  return item == key;
}

TEST(map_agrees_with_a_model_despite_equal_hashes) {
  enum { ITEMS = 500 };
  static bool present[ITEMS];
  struct map map = {0};
  uint64_t seed = 1;
  for (int step = 0; step < 50000; step++) {
    size_t i = next_random(&seed) % ITEMS;
    uint64_t hash = hash_mix(i / 3);
    assert_int_equal(map_find(&map, hash, is_same, &present[i]) != NULL, present[i]);
    if (present[i])
      map_remove(&map, hash, &present[i]);
    else
      map_add(&map, hash, &present[i]);
    present[i] = !present[i];
  }
  const bool *item;
  size_t visited = 0;
  MAP_EACH(item, &map)
    visited += *item;
  assert_int_equal(visited, map.count);
  map_clear(&map);
}

static void expect_clean(const char *raw, const char *expected) {
  char *once = text_clean(raw), *twice = text_clean(once);
  assert_string_equal(once, expected);
  assert_string_equal(twice, expected);
  free(once);
  free(twice);
}

TEST(cleaning_keeps_text_and_escapes_the_rest) {
  expect_clean("operator<<(\u00e9\u4e16\U0001f600)", "operator<<(\u00e9\u4e16\U0001f600)");
  expect_clean("\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f");
  expect_clean("\xc2\x9b", "\\xc2\\x9b");                            // a C1 control
  expect_clean("\xff\xc0\x80\xe4\xb8", "\\xff\\xc0\\x80\\xe4\\xb8"); // stray, overlong, cut short
  expect_clean("\xed\xa0\x80", "\\xed\\xa0\\x80");                   // a surrogate
}

TEST(sizes_and_durations_are_short) {
  assert_string_equal(format_size(1023).text, "1023 B");
  assert_string_equal(format_size((1 << 20) - 1).text, "1.0 MiB");
  assert_string_equal(format_size(-1536).text, "-1.5 KiB");
  assert_string_equal(format_duration(250 * MILLISECOND).text, "250 ms");
  assert_string_equal(format_duration(200 * SECOND).text, "3 min 20 s");
}

static void expect_contents(int folder, const char *expected) {
  char *text = NULL;
  assert_int_equal(file_load(folder, "file", 100, &text, NULL), 0);
  assert_string_equal(text, expected);
  free(text);
}

TEST(a_failed_save_leaves_the_earlier_file_and_nothing_else) {
  char path[] = "/tmp/heapprof-test.XXXXXX", *text;
  assert_non_null(mkdtemp(path));
  int folder = open(path, O_RDONLY | O_DIRECTORY);
  assert_int_equal(file_save(folder, "file", "first", 5, KEEP_EXISTING), 0);
  assert_int_equal(file_save(folder, "file", "second", 6, KEEP_EXISTING), -EEXIST);

  struct rlimit usual, tight;
  getrlimit(RLIMIT_FSIZE, &usual);
  tight = (struct rlimit){3, usual.rlim_max};
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  int result = file_save(folder, "file", "second", 6, REPLACE_EXISTING);
  setrlimit(RLIMIT_FSIZE, &usual);
  assert_int_equal(result, -EFBIG);
  expect_contents(folder, "first");

  assert_int_equal(file_save(folder, "file", "second", 6, REPLACE_EXISTING), 0);
  expect_contents(folder, "second");
  assert_int_equal(file_load(folder, "file", 5, &text, NULL), -EFBIG);
  assert_int_equal(unlinkat(folder, "file", 0), 0);
  assert_int_equal(rmdir(path), 0);
  close(folder);
}

static void equal_texts_share_an_address_and_an_id(__attribute__((unused)) void **state) {
  struct interner interner = {0};
  const char *first = intern(&interner, "1");
  for (uint32_t i = 1; i < 1000; i++) {
    char *text = must_format("%u", i);
    assert_int_equal(intern_id(&interner, text), i);
    assert_ptr_equal(intern_and_free(&interner, text), interner_text(&interner, i));
  }
  assert_ptr_equal(intern(&interner, "1"), first);
  assert_int_equal(intern_id(&interner, ""), 0);
  assert_int_equal(interner_count(&interner), 1000);
  interner_clear(&interner);
  assert_string_equal(interner_text(&interner, 0), "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(equal_texts_share_an_address_and_an_id),
      cmocka_unit_test(map_agrees_with_a_model_despite_equal_hashes),
      cmocka_unit_test(cleaning_keeps_text_and_escapes_the_rest),
      cmocka_unit_test(sizes_and_durations_are_short),
      cmocka_unit_test(a_failed_save_leaves_the_earlier_file_and_nothing_else),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
