#include "src/model/pprof.h"

#include "src/base/gzip.h"
#include "tests/unit/unit.h"

static struct profile *example(void) {
  struct profile *profile = profile_new();
  profile->period = 4096;
  profile->time_nanos = 17;
  profile_add_comment(profile, PROFILE_WARNING "%d events were lost", 3);
  profile_add_mapping(profile, &(struct profile_mapping){0x1000, 0x9000, 0, "/bin/app", "ab12"});
  const struct source_line lines[] = {{"grow<int>(int)", "grow<int>(int)", "a.h", 7},
                                      {"load\033[2J", "_Z4load", "a.cc", 21}};
  profile_add_location(profile, &(struct profile_location){0x1234, 1, 2, lines});
  profile_add_location(profile, &(struct profile_location){0x2000, 1, 0, NULL});
  profile_add_sample(profile, &(struct profile_sample){.values = {4, 320, 1, 80},
                                                       .locations = (uint32_t[]){0, 1},
                                                       .depth = 2,
                                                       .pid = 42,
                                                       .process = "app",
                                                       .thread = "worker",
                                                       .cut = "depth",
                                                       .block_size = 80,
                                                       .inherited = true});
  return profile;
}

static void *example_file(size_t *size) {
  struct profile *profile = example();
  void *file = pprof_encode(profile, size);
  profile_free(profile);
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
  struct profile *read = pprof_decode(file, size, &problem);
  assert_non_null(read);
  assert_int_equal(read->period, 4096);
  assert_int_equal(read->time_nanos, 17);
  assert_string_equal(read->comments.items[0], "warning: 3 events were lost");
  assert_string_equal(read->mappings.items[0].build_id, "ab12");
  const struct profile_sample *sample = &read->samples.items[0];
  assert_memory_equal(sample->values, ((int64_t[]){4, 320, 1, 80}), sizeof sample->values);
  assert_true(sample->pid == 42 && sample->block_size == 80 && sample->inherited);
  assert_string_equal(sample->process, "app");
  assert_string_equal(sample->thread, "worker");
  assert_string_equal(sample->cut, "depth");
  const struct source_line *lines = read->locations.items[sample->locations[0]].lines;
  assert_string_equal(lines[0].system_name, "grow<int>(int)");
  assert_string_equal(lines[1].function, "load\\x1b[2J");
  assert_int_equal(lines[1].line, 21);
  assert_string_equal(read->locations.items[sample->locations[1]].lines->function, "app+0x1000");
  profile_free(read);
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
    struct profile *read = pprof_decode(raw, size, &problem);
    assert_true((read == NULL) != (problem == NULL));
    for (size_t i = 0; read != NULL && i < read->samples.count; i++)
      for (uint32_t frame = 0; frame < read->samples.items[i].depth; frame++)
        assert_true(read->samples.items[i].locations[frame] < read->locations.count);
    profile_free(read);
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
