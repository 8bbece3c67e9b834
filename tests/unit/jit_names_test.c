// This process plays the runtime, and publishes its names in /tmp.
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdlib.h>

#include "src/base/clock.h"
#include "src/linux/host_files.h"
#include "src/symbols/jit/jit_environment.h"
#include "src/symbols/jit/jit_names.h"
#include "tests/symbols/jitdump_writer.h"

static char map_path[64], dump_path[64], other_path[64];
static struct worker *opener;
static struct jit_names *names;
static struct source_line line;
static FILE *file;

static int start(__attribute__((unused)) void **state) {
  snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
  snprintf(dump_path, sizeof dump_path, "/tmp/jit-%d.dump", getpid());
  snprintf(other_path, sizeof other_path, "/tmp/perf-%d.other", getpid());
  opener = worker_start_without_loop();
  names = jit_names_new(opener, &(struct host_identity){.pid = getpid(),
                                                        .own_pid = getpid(),
                                                        .start_time = clock_now(),
                                                        .reader.uid = geteuid()});
  return 0;
}

static int stop(__attribute__((unused)) void **state) {
  jit_names_release(names);
  worker_stop(opener);
  if (file != NULL)
    fclose(file);
  file = NULL;
  unlink(map_path);
  unlink(dump_path);
  unlink(other_path);
  return 0;
}

static void write_text(const char *path, const char *mode, const char *text) {
  FILE *output = fopen(path, mode);
  fputs(text, output);
  fclose(output);
}

static const char *name_at(uint64_t address, uint64_t time) {
  jit_names_poll(names);
  return jit_names_resolve(names, address, time, &line) ? line.function : "none";
}

static const char *name_now(uint64_t address) {
  jit_names_poll(names);
  return name_at(address, clock_now());
}

// A moment that a file's coarse time stamp can tell from those before and after.
static uint64_t distinct_moment(void) {
  usleep(2 * FILE_TIME_LAG / 1000);
  uint64_t now = clock_now();
  usleep(2 * FILE_TIME_LAG / 1000);
  return now;
}

TEST(a_map_is_read_as_it_grows) {
  assert_string_equal(name_now(0x1000), "none");
  write_text(map_path, "a",
             "1000 10 JS:*hot /a b.js:1:13\nnonsense\n-1 5 negative\n\n2000 10\n"
             "0x0000000000003000 0x10 void A.b()\r\nffffffffffffffff 10 wraps\n4000 10 half");
  assert_string_equal(name_now(0x100f), "JS:*hot /a b.js:1:13");
  assert_string_equal(name_now(0x3000), "void A.b()");
  static const uint64_t unnamed[] = {1, 0xfff, 0x1010, 0x2000, 0x4000, UINT64_MAX};
  for (size_t i = 0; i < COUNT_OF(unnamed); i++)
    assert_string_equal(name_now(unnamed[i]), "none");
  write_text(map_path, "a", " a line\n");
  unlink(map_path);
  jit_names_finish(names);
  assert_string_equal(name_now(0x4000), "half a line");
}

TEST(a_reused_address_keeps_both_names) {
  write_text(map_path, "a", "1000 10 first\n");
  uint64_t before = distinct_moment();
  jit_names_poll(names);
  uint64_t unseen = distinct_moment();
  write_text(map_path, "a", "1000 10 second\n");
  assert_string_equal(name_now(0x1000), "second");
  assert_string_equal(name_at(0x1000, before), "first");
  assert_string_equal(name_at(0x1000, unseen), "first or second");
}

TEST(a_map_that_is_written_afresh_is_read_afresh) {
  write_text(map_path, "w", "1000 10 kept\n2000 10 old\n");
  uint64_t between = distinct_moment();
  jit_names_poll(names);
  write_text(map_path, "w", "3000 10 a longer file\n1000 10 kept\n2000 10 new\n");
  assert_string_equal(name_at(0x3000, between), "a longer file");
  assert_string_equal(name_at(0x1000, between), "kept");
  assert_string_equal(name_at(0x2000, between), "old or new");
  write_text(other_path, "w", "5000 10 renamed over\n");
  assert_int_equal(rename(other_path, map_path), 0);
  assert_string_equal(name_now(0x5000), "renamed over");
}

TEST(a_map_that_is_not_the_hosts_own_is_refused) {
  write_text(map_path, "w", "1000 10 of an earlier process\n");
  struct timespec earlier = {.tv_sec = time(NULL) - 5};
  assert_int_equal(utimensat(AT_FDCWD, map_path, (struct timespec[]){earlier, earlier}, 0), 0);
  assert_string_equal(name_now(0x1000), "none");
  unlink(map_path);

  write_text(other_path, "w", "1000 10 somewhere else\n");
  assert_int_equal(symlink(basename(other_path), map_path), 0);
  assert_string_equal(name_now(0x1000), "none");
  unlink(map_path);
  assert_int_equal(link(other_path, map_path), 0);
  assert_string_equal(name_now(0x1000), "none");
  unlink(map_path);
  assert_int_equal(mkfifo(map_path, 0600), 0);
  assert_string_equal(name_now(0x1000), "none");

  assert_int_equal(rename(other_path, map_path), 0);
  if (chown(map_path, geteuid() + 1, -1) == 0) { // only root can
    assert_string_equal(name_now(0x1000), "none");
    assert_int_equal(chown(map_path, geteuid(), -1), 0);
  }
  assert_string_equal(name_now(0x1000), "somewhere else");
}

static void check_moves(bool ticks) {
  uint64_t (*stamp)(void) = ticks ? ticks_now : clock_now;
  file = fopen(dump_path, "w");
  dump_header(file, ticks, 0);
  uint64_t before = distinct_moment();
  dump_load(file, stamp(), 0x1000, 16, "mover");
  uint64_t loaded = distinct_moment();
  dump_move(file, stamp(), 0x1000, 0x2000, 16);
  uint64_t moved = distinct_moment();
  dump_load(file, stamp(), 0x1000, 16, "successor");
  uint64_t reused = distinct_moment();
  dump_move(file, stamp(), 0x7000, 0x2000, 16);
  assert_string_equal(name_at(0x1000, before), "none");
  assert_string_equal(name_at(0x1000, loaded), "mover");
  assert_string_equal(name_at(0x2000, loaded), "none");
  assert_string_equal(name_at(0x1000, moved), "none");
  assert_string_equal(name_at(0x2000, moved), "mover");
  assert_string_equal(name_at(0x1000, reused), "successor");
  assert_string_equal(name_at(0x2000, distinct_moment()), "none");
}

TEST(code_moves_on_the_monotonic_clock) {
  check_moves(false);
}

TEST(code_moves_on_the_processors_counter) {
  check_moves(true);
}

TEST(long_unknown_partial_and_unstamped_records_are_survived) {
  file = fopen(dump_path, "w");
  dump_header(file, true, 0);
  dump_load(file, 0, 0x10000000, 3 << 20, "huge");
  dump_record(file, 99, 3, 0);
  fputs("odd", file);
  dump_load(file, 0, 0x1000, 1, "after");
  dump_record(file, 0, 42, 0);
  fflush(file);
  assert_string_equal(name_now(0x10200000), "huge");
  assert_string_equal(name_now(0x1000), "after");
  PUT(file, uint64_t, 0, 0x2000, 0x2000, 1, 0);
  fwrite("x", 2, 1, file);
  fflush(file);
  assert_string_equal(name_now(0x2000), "x");
}

static void check_lines(uint32_t padding, uint64_t bias) {
  file = fopen(dump_path, "w");
  dump_header(file, false, padding);
  struct dump_line lines[] = {
      {0x1004 + bias, 7, "a.js"}, {0x1008 + bias, 8, "\xff"}, {0x100c + bias, 1, "b.js"}};
  dump_lines(file, 0x1000, lines, COUNT_OF(lines));
  dump_load(file, 1, 0x1000, 16, "sound");
  dump_lines(file, 0x2000, &(struct dump_line){0x2000 + bias, 5, "\x91\x03"}, 1);
  dump_load(file, 2, 0x2000, 16, "garbled");
  dump_move(file, 3, 0x1000, 0x3000, 16);
  static const struct dump_line expected[] = {{0x3000, 0, ""},
                                              {0x3007, 7, "a.js"},
                                              {0x3008, 8, "a.js"},
                                              {0x300f, 1, "b.js"},
                                              {0x2000, 0, ""}};
  for (size_t i = 0; i < COUNT_OF(expected); i++) {
    assert_string_equal(name_now(expected[i].address), i < 4 ? "sound" : "garbled");
    assert_string_equal(line.file, expected[i].file);
    assert_int_equal(line.line, expected[i].line);
  }
}

TEST(lines_are_used_where_they_parse) {
  check_lines(0, 0);
}

TEST(the_lines_of_v8_are_shifted_back) {
  check_lines(0xDEADBEEF, 0x40);
}

TEST(the_users_own_settings_stay_in_force) {
  setenv("NODE_OPTIONS", "--max-old-space-size=64 --perf-basic-prof", 1);
  setenv("JAVA_TOOL_OPTIONS", "-XX:-PreserveFramePointer", 1);
  setenv("PYTHONPERFSUPPORT", "0", 1);
  unsetenv("DOTNET_PerfMapEnabled");
  jit_enable_in_environment();
  jit_enable_in_environment();
  assert_string_equal(
      getenv("NODE_OPTIONS"),
      "--interpreted-frames-native-stack --max-old-space-size=64 --perf-basic-prof");
  const char *java = getenv("JAVA_TOOL_OPTIONS");
  assert_string_equal(java == NULL ? "" : strstr(java, "-XX:+Preserve"),
                      "-XX:+PreserveFramePointer -XX:-PreserveFramePointer");
  assert_string_equal(getenv("PYTHONPERFSUPPORT"), "0");
  assert_string_equal(getenv("DOTNET_PerfMapEnabled"), "1");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(a_map_is_read_as_it_grows),
      CASE(a_reused_address_keeps_both_names),
      CASE(a_map_that_is_written_afresh_is_read_afresh),
      CASE(a_map_that_is_not_the_hosts_own_is_refused),
      CASE(code_moves_on_the_monotonic_clock),
      CASE(code_moves_on_the_processors_counter),
      CASE(long_unknown_partial_and_unstamped_records_are_survived),
      CASE(lines_are_used_where_they_parse),
      CASE(the_lines_of_v8_are_shifted_back),
      CASE(the_users_own_settings_stay_in_force),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
