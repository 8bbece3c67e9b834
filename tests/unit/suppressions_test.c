#include "src/analysis/suppressions.h"

#include "tests/unit/unit.h"

TEST(patterns) {
  static const struct {
    const char *pattern, *text;
    bool matches;
  } cases[] = {
      {"cache", "lru_cache_put", true},
      {"^cache", "lru_cache", false},
      {"^lru", "lru_cache", true},
      {"put$", "put_put", true},
      {"put$", "put_all", false},
      {"^put$", "put", true},
      {"^put$", "put_put", false},
      {"l*e*t$", "lru_cache_put", true},
      {"a*a$", "a", false},
      {"^*put", "do_put", true},
      {"*", "anything", true},
      {"*", "", false},
      {"operator[]", "Map::operator[](int)", true},
      {"libz.so", "/lib/libz_so", false},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    if (suppression_matches(cases[i].pattern, cases[i].text) != cases[i].matches)
      fail_msg("%s on %s", cases[i].pattern, cases[i].text);
}

struct file {
  const char *data;
  size_t size;
};

#define FILE_OF(text)                                                                              \
  { text, sizeof(text) - 1 }

TEST(files_as_people_save_them) {
  static const struct file files[] = {
      FILE_OF("leak:a#1\nleak:b c\n"),
      FILE_OF("\xef\xbb\xbfleak:a#1\r\n\r\nleak:b c"),
      FILE_OF("leak:a#1\rleak:b c\r\x1a"),
      FILE_OF("# caf\xe9\n\t leak : a#1  # why\nrace:other\nLeak:b c\xc2\xa0\n"),
      FILE_OF("\xff\xfel\0e\0a\0k\0:\0a\0#\0001\0\n\0l\0e\0a\0k\0:\0b\0 \0c\0"),
  };
  for (size_t i = 0; i < COUNT_OF(files); i++) {
    struct suppressions suppressions = {0};
    assert_null(suppressions_parse(&suppressions, files[i].data, files[i].size));
    assert_int_equal(suppressions.rules.count, 2);
    assert_string_equal(suppressions.rules.items[0].pattern, "a#1");
    assert_string_equal(suppressions.rules.items[1].pattern, "b c");
    suppressions_clear(&suppressions);
  }
}

TEST(a_bad_line_is_named) {
  static const struct {
    struct file file;
    const char *cause;
  } cases[] = {
      {FILE_OF("leak:a\r\n\r\nleek:b\r\n"), "line 3 is \"leek:b\""},
      {FILE_OF("leak:\n"), "line 1"}, // it would match everything
      {FILE_OF("{\n valgrind\n}"), "line 1"},
      {FILE_OF("\177ELF\0\0"), "not text"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    struct suppressions suppressions = {0};
    char *problem = suppressions_parse(&suppressions, cases[i].file.data, cases[i].file.size);
    assert_non_null(strstr(problem, cases[i].cause));
    free(problem);
    suppressions_clear(&suppressions);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(patterns),
      cmocka_unit_test(files_as_people_save_them),
      cmocka_unit_test(a_bad_line_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
