#include "src/common/quantity.h"

#include "tests/unit/unit.h"

struct example {
  const char *text;
  uint64_t value;
};

typedef bool parser(const char *, uint64_t *);

static void expect_values(parser *parse, const struct example *examples, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint64_t value = 0;
    if (!parse(examples[i].text, &value))
      fail_msg("refused \"%s\"", examples[i].text);
    assert_int_equal(value, examples[i].value);
  }
}

static void expect_refusals(parser *parse, const char *const *texts, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint64_t value = 7;
    if (parse(texts[i], &value))
      fail_msg("accepted \"%s\"", texts[i]);
    assert_int_equal(value, 7);
  }
}

TEST(sizes_are_read_as_typed) {
  static const struct example good[] = {
      {"1", 1},           {"512k", 512 << 10},    {"512 KiB", 512 << 10}, {"1.5GiB", 3U << 29},
      {"2MB\r", 2 << 20}, {" 64 bytes ", 64},     {".5m", 1 << 19},       {"1Mi", 1 << 20},
      {"1T", 1UL << 40},  {"\ufeff4096\n", 4096}, {"4\u00a0k", 4096},
  };
  static const char *const bad[] = {"",     "k",   "-1",  "1.5",       "1,5M",
                                    "12xb", "1 2", "1kk", "16777216T", "99999999999999999999"};
  expect_values(parse_size, good, COUNT_OF(good));
  expect_refusals(parse_size, bad, COUNT_OF(bad));
}

TEST(durations_are_read_as_typed) {
  static const struct example good[] = {
      {"90", 90 * SECOND},      {"250ms", 250 * MILLISECOND}, {"1.5 min", 90 * SECOND},
      {"1h30m", 5400 * SECOND}, {"2 Days", 172800 * SECOND},  {"0.5", SECOND / 2},
  };
  static const char *const bad[] = {"", "soon", "-1s", "1h30", "1 2s", "5 lightyears", "99999999w"};
  expect_values(parse_duration, good, COUNT_OF(good));
  expect_refusals(parse_duration, bad, COUNT_OF(bad));
}

TEST(counts_are_decimal_or_hexadecimal) {
  static const struct example good[] = {
      {"0", 0}, {"010", 10}, {"0x2A\r", 42}, {"18446744073709551615", UINT64_MAX}};
  static const char *const bad[] = {"", "0x", "1a", "-1", "1.0", "18446744073709551616"};
  expect_values(parse_count, good, COUNT_OF(good));
  expect_refusals(parse_count, bad, COUNT_OF(bad));
}

TEST(a_choice_matches_whole_words_in_any_case) {
  static const char *const choices[] = {"hashed", "exact", NULL};
  unsigned index = 0;
  assert_true(parse_choice(" Exact\r", choices, &index));
  assert_int_equal(index, 1);
  assert_false(parse_choice("", choices, &index));
  assert_false(parse_choice("hash", choices, &index));
  assert_false(parse_choice("exactly", choices, &index));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sizes_are_read_as_typed),
      cmocka_unit_test(durations_are_read_as_typed),
      cmocka_unit_test(counts_are_decimal_or_hexadecimal),
      cmocka_unit_test(a_choice_matches_whole_words_in_any_case),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
