#include "src/analysis/frames.h"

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
      {"void java.nio.DirectByteBuffer.<init>(int)", "java.nio.DirectByteBuffer.<init>"},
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

// `stack` is NULL-ended, leaf first. A leading ! puts a frame in libc, a ? in another installed
// library, a + in one of the user's, and a # in an installed header.
static void assert_path(const struct frame_rules *rules, const char *const *stack, const char *site,
                        const char *blamed) {
  static const char marks[] = "!?+#";
  static const char *const paths[] = {"/lib/libc.so.6", "/usr/lib/libxml2.so.2",
                                      "/home/a/libmine.so", "/usr/bin/app", "/usr/bin/app"};
  struct recording *recording = recording_new();
  uint32_t top = EMPTY_STACK, depth = 0;
  while (stack[depth] != NULL)
    depth++;
  while (depth-- > 0) {
    size_t mark = (size_t)(strchrnul(marks, *stack[depth]) - marks);
    struct source_line line = {.function = stack[depth] + (mark < strlen(marks)),
                               .file = *stack[depth] == '#' ? "/usr/include/json.hpp" : ""};
    struct module module = {.path = paths[mark], .is_executable = mark >= strlen("!?+")};
    struct frame frame = {.module = recording_add_module(recording, &module),
                          .address = depth,
                          .line_count = 1,
                          .lines = &line};
    top = recording_add_stack(recording, top, recording_add_frame(recording, &frame));
  }
  struct frames *frames = frames_new(recording, rules);
  struct path path = {0};
  frames_path(frames, top, KEEP_RECURSION, &path);
  assert_string_equal(path.calls.items[path.site]->source->function, site);
  if (blamed != NULL)
    assert_string_equal(path_blamed(&path)->source->function, blamed);
  free(path.calls.items);
  frames_free(frames);
  recording_free(recording);
}

static void assert_site(const struct frame_rules *rules, const char *const *stack,
                        const char *site) {
  assert_path(rules, stack, site, NULL);
}

#define STACK(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct frame_rules built_in;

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

TEST(all_inside_a_linked_in_allocator_is_folded) {
  assert_site(&built_in, STACK("irallocx_prof", "do_rallocx", "load"), "load");
  assert_site(&built_in, STACK("arena_refill", "fallback_impl<false>", "load"), "load");
  assert_site(&built_in, STACK("arena_refill", "malloc", "load"), "load");
}

TEST(with_nothing_but_wrappers_the_leaf_is_the_site) {
  assert_site(&built_in, STACK("!setlocale", "!__libc_start_main", "_start"), "setlocale");
  assert_site(&built_in, (const char *const[]){NULL}, "[no stack]");
}

TEST(rules_add_wrappers_or_turn_folding_off) {
  struct frame_rules rules = {0};
  ARRAY_ADD(rules.wrappers, "^Pool::take$");
  assert_site(&rules, STACK("grow", "Pool::take(int)", "xstrdup", "load"), "load");
  rules.no_folding = true;
  assert_site(&rules, STACK("xmalloc", "Pool::take(int)", "load"), "xmalloc");
  free(rules.wrappers.items);
}

TEST(the_innermost_own_frame_is_blamed) {
  assert_path(&built_in, STACK("?xmlNewDoc", "?xmlReadDoc", "load", "main"), "xmlNewDoc", "load");
  assert_path(&built_in, STACK("#parse", "xstrdup", "+load", "main"), "parse", "load");
  assert_path(&built_in, STACK("on_tag", "?xmlParse", "main"), "on_tag", "on_tag");
  assert_path(&built_in, STACK("app+0x10", "load", "main"), "app+0x10", "load");
  assert_path(&built_in, STACK("?xmlNewDoc", "app+0x10", "!__libc_start_main"), "xmlNewDoc",
              "app+0x10");
  assert_path(&built_in, STACK("?xml+0x10", "?xmlWorker", "!start_thread"), "xml+0x10",
              "xmlWorker");
  struct frame_rules rules = {0};
  ARRAY_ADD(rules.own, "libxml2");
  assert_path(&rules, STACK("?xmlNewDoc", "load"), "xmlNewDoc", "xmlNewDoc");
  free(rules.own.items);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bare_names),
      cmocka_unit_test(all_inside_a_linked_in_allocator_is_folded),
      cmocka_unit_test(the_innermost_own_frame_is_blamed),
      cmocka_unit_test(any_text_has_a_bare_name),
      cmocka_unit_test(wrappers_are_folded),
      cmocka_unit_test(the_programs_own_logic_is_not),
      cmocka_unit_test(unnamed_frames_go_by_their_caller),
      cmocka_unit_test(with_nothing_but_wrappers_the_leaf_is_the_site),
      cmocka_unit_test(rules_add_wrappers_or_turn_folding_off),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
