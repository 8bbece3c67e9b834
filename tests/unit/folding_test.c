#include "src/analysis/folding.h"

#include "src/analysis/names.h"
#include "tests/unit/unit.h"

TEST(bare_names) {
  static const char *const cases[][2] = {
      {"main", "main"},
      {"grow.constprop.0.isra.0", "grow"},
      {"grow.cold", "grow"},
      {"main.part", "main.part"},
      {"void std::vector<int, std::allocator<int> >::push<int>(int&&) [clone .cold]",
       "std::vector::push"},
      {"std::string make_name<int>(int)", "make_name"},
      {"app::Log::operator<<(char const*) const", "app::Log::operator<<"},
      {"std::ostream& operator<< <char>(std::ostream&, char)", "operator<<"},
      {"app::Less::operator()(int, int) const &", "app::Less::operator()"},
      {"operator new[](unsigned long)", "operator new[]"},
      {"(anonymous namespace)::load[abi:cxx11](int)", "(anonymous namespace)::load"},
      {"run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda(int)#1}::operator()"},
      {"<alloc::vec::Vec<T> as core::clone::Clone>::clone", "alloc::vec::Vec::clone"},
      {"<app::Doc>::load::<fn(u8) -> u8>", "app::Doc::load"},
      {"app::main::{{closure}}", "app::main::{{closure}}"},
      {"main.(*Store).Fill", "main.(*Store).Fill"},
      {"long java.util.Cache.fill(int)", "java.util.Cache.fill"},
      {"JS:*hot /a.js:1:13", "JS:*hot /a.js:1:13"},
      {"py::<module>:/a.py", "py::<module>:/a.py"},
      {"[generated]+0x7f00", "[generated]+0x7f00"},
      {"</script><img src=x onerror=alert(1)>", "</script><img src=x onerror=alert(1)>"},
      {"half::open<int", "half::open<int"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    char *bare = name_bare(cases[i][0]);
    assert_string_equal(bare, cases[i][1]);
    free(bare);
  }
}

TEST(any_text_has_a_bare_name) {
  static const char *const pieces[] = {"<",        ">",    "(",      ")",  "[",    "]",
                                       "{",        "}",    " ",      "::", "a",    "-",
                                       "operator", " as ", " const", "&",  ".cold"};
  for (uint64_t seed = 1, round = 0; round < 100000; round++) {
    char text[128], *end = text;
    for (uint64_t count = 1 + next_random(&seed) % 10; count > 0; count--)
      end = stpcpy(end, pieces[next_random(&seed) % COUNT_OF(pieces)]);
    char *exact = must_copy_text(text), *bare = name_bare(exact);
    assert_in_range(strlen(bare), 1, strlen(text));
    free(bare);
    free(exact);
  }
}

// `stack` is NULL-ended, leaf first. A leading ! puts a frame in libc.
static void assert_site(const struct fold_rules *rules, const char *const *stack,
                        const char *site) {
  struct profile *profile = profile_new();
  profile_add_mapping(profile, &(struct profile_mapping){.path = "/bin/app"});
  profile_add_mapping(profile, &(struct profile_mapping){.path = "/lib/libc.so.6"});
  uint32_t locations[8], depth = 0, folded;
  for (; stack[depth] != NULL; depth++) {
    bool in_libc = *stack[depth] == '!';
    struct source_line line = {.function = stack[depth] + in_libc};
    locations[depth] =
        profile_add_location(profile, &(struct profile_location){0, 1 + in_libc, 1, &line});
  }
  struct folding *folding = folding_new(rules);
  struct profile_sample sample = {.locations = locations, .depth = depth};
  assert_string_equal(folding_find_site(folding, profile, &sample, &folded).source->function, site);
  folding_free(folding);
  profile_free(profile);
}

#define STACK(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct fold_rules built_in;

TEST(wrappers_are_folded) {
  static const char *const wrappers[] = {"xmalloc",
                                         "ztrymalloc_usable",
                                         "g_malloc0_n",
                                         "CRYPTO_zalloc",
                                         "sqlite3DbMallocRawNN",
                                         "sqlite3_malloc64",
                                         "av_mallocz",
                                         "ruby_xrealloc2",
                                         "xreallocarray",
                                         "g_strdup_printf",
                                         "PyMem_RawCalloc",
                                         "ngx_pnalloc",
                                         "apr_palloc",
                                         "palloc0",
                                         "_sdsnewlen",
                                         "!getdelim",
                                         "__rustc::__rust_alloc",
                                         "app::Pool::operator new(unsigned long)",
                                         "<alloc::raw_vec::RawVec<app::Doc>>::grow_one",
                                         "int* std::allocator<int>::allocate(int)"};
  for (size_t i = 0; i < COUNT_OF(wrappers); i++)
    assert_site(&built_in, STACK(wrappers[i], "load", "main"), "load");
}

TEST(the_programs_own_logic_is_not) {
  static const char *const functions[] = {"session_alloc",
                                          "malloc_in_a_loop",
                                          "realloc_buffer",
                                          "std::string make_name<int>(int)",
                                          "MallocStats::record(int)",
                                          "core::Engine::load(int)",
                                          "app::Map<std::string>::put(int)",
                                          "<app::Doc as core::clone::Clone>::clone",
                                          "app+0x1234"};
  for (size_t i = 0; i < COUNT_OF(functions); i++)
    assert_site(&built_in, STACK(functions[i], "main"), functions[i]);
}

TEST(unnamed_frames_go_by_their_caller) {
  assert_site(&built_in, STACK("app+0x10", "app+0x20", "zmalloc", "load"), "load");
  assert_site(&built_in, STACK("app+0x10", "!qsort", "load"), "app+0x10");
  assert_site(&built_in, STACK("app+0x10", "std::thread::run()", "load"), "app+0x10");
}

TEST(with_nothing_but_wrappers_the_leaf_is_the_site) {
  assert_site(&built_in, STACK("!setlocale", "!__libc_start_main", "_start"), "setlocale");
  assert_site(&built_in, (const char *const[]){NULL}, "[no stack]");
}

TEST(rules_add_wrappers_or_turn_folding_off) {
  struct fold_rules rules = {0};
  ARRAY_ADD(rules.wrappers, "^Pool::take$");
  assert_site(&rules, STACK("grow", "Pool::take(int)", "xstrdup", "load"), "load");
  rules.off = true;
  assert_site(&rules, STACK("xmalloc", "Pool::take(int)", "load"), "xmalloc");
  free(rules.wrappers.items);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bare_names),
      cmocka_unit_test(any_text_has_a_bare_name),
      cmocka_unit_test(wrappers_are_folded),
      cmocka_unit_test(the_programs_own_logic_is_not),
      cmocka_unit_test(unnamed_frames_go_by_their_caller),
      cmocka_unit_test(with_nothing_but_wrappers_the_leaf_is_the_site),
      cmocka_unit_test(rules_add_wrappers_or_turn_folding_off),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
