#include "src/model/pprof.h"

#include "src/base/gzip.h"
#include "tests/unit/example_recording.h"
#include "tests/unit/unit.h"

static void *example_file(size_t *size) {
  struct recording *recording = example_recording();
  static const char *const comments[] = {COMMENT_LOST_EVENTS "3", COMMENT_WARNING "3 were lost",
                                         "hi"};
  void *file = pprof_encode(
      recording, &(struct pprof_options){.inuse = LIVE, .comments = comments, .comment_count = 3},
      size);
  recording_free(recording);
  return file;
}

static void assert_refused(const void *data, size_t size, const char *cause) {
  char *problem = NULL;
  assert_null(pprof_decode(data, size, &problem));
  if (strstr(problem, cause) == NULL)
    fail_msg("\"%s\" does not say \"%s\"", problem, cause);
  free(problem);
}

TEST(a_profile_survives_the_round_trip) {
  size_t size;
  char *problem;
  void *file = example_file(&size);
  struct recording *read = pprof_decode(file, size, &problem);
  assert_non_null(read);
  assert_int_equal(read->interval, 4096);
  assert_int_equal(read->wall_time, 17 * SECOND);
  assert_int_equal(recording_lost_events(read), 3);
  assert_string_equal(read->gaps.items[1].detail, "3 were lost");
  assert_string_equal(read->comments.items[0], "hi");
  const struct row *row = &read->rows.items[0];
  assert_true(row->amounts[ALLOCATED].objects == 4 && row->amounts[ALLOCATED].bytes == 320);
  assert_true(row->amounts[LIVE].objects == 1 && row->amounts[LIVE].bytes == 80);
  assert_true(row_process(read, row)->pid == 42 && row->block_size == 80 && row->inherited);
  assert_string_equal(row_process(read, row)->name, "app");
  assert_string_equal(row->thread, "worker");
  assert_int_equal(row->cut, CUT_TOO_DEEP);
  const struct frame *leaf = recording_frame(read, row->stack);
  assert_string_equal(read->modules.items[leaf->module].build_id, "ab12");
  assert_string_equal(leaf->lines[0].system_name, "grow<int>(int)");
  assert_string_equal(leaf->lines[1].function, "load\\x1b[2J");
  assert_int_equal(leaf->lines[1].line, 21);
  const struct frame *caller = recording_frame(read, read->stacks.items[row->stack].parent);
  assert_string_equal(caller->lines->function, "app+0x1000");
  assert_true(caller->is_unnamed && !leaf->is_unnamed);
  recording_free(read);
  free(file);
}

TEST(every_truncation_is_named) {
  size_t size;
  void *file = example_file(&size);
  assert_refused(file, 0, "empty");
  for (size_t length = 2; length < size; length++)
    assert_refused(file, length, "truncated");
  free(file);
}

TEST(foreign_files_are_named) {
  assert_refused("hello, world\n", 13, "not a pprof profile");
  static const char cpu[] = "\x0a\x02\x08\x01\x32\x00\x32\003cpu";
  assert_refused(cpu, sizeof cpu - 1, "profile of cpu");
}

TEST(a_bomb_is_refused) {
  enum { MEMBER = 1 << 20 };
  size_t size, members = INPUT_LIMIT / MEMBER + 1;
  char *zeros = must_alloc(MEMBER, 1), *member = gzip_pack(zeros, MEMBER, &size);
  char *bomb = must_alloc(members, size);
  for (size_t i = 0; i < members; i++)
    memcpy(bomb + i * size, member, size);
  assert_refused(bomb, members * size, "256.0 MiB");
  free(bomb);
  free(member);
  free(zeros);
}

TEST(damage_gives_a_cause_or_a_consistent_profile) {
  size_t size;
  char *problem;
  void *file = example_file(&size);
  uint8_t *raw = gzip_unpack(file, size, &size, &problem);
  for (uint64_t seed = 1, round = 0; round < 5000; round++) {
    uint8_t *byte = &raw[next_random(&seed) % size], original = *byte;
    *byte = (uint8_t)next_random(&seed);
    problem = NULL;
    struct recording *read = pprof_decode(raw, size, &problem);
    assert_true((read == NULL) != (problem == NULL));
    for (size_t i = 0; read != NULL && i < read->rows.count; i++)
      STACK_EACH(at, read, read->rows.items[i].stack)
        assert_true(read->stacks.items[at].frame < read->frames.count);
    recording_free(read);
    free(problem);
    *byte = original;
  }
  free(raw);
  free(file);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_profile_survives_the_round_trip),
      cmocka_unit_test(every_truncation_is_named),
      cmocka_unit_test(foreign_files_are_named),
      cmocka_unit_test(a_bomb_is_refused),
      cmocka_unit_test(damage_gives_a_cause_or_a_consistent_profile),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
