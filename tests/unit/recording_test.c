#include "src/base/files.h"
#include "src/base/gzip.h"
#include "src/model/recording_file.h"
#include "src/report/report.h"
#include "tests/unit/example_recording.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

// Every format, one after another.
static char *all_reports(const struct recording *recording) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  struct analysis *analysis = analysis_new(recording, &(struct analysis_options){0});
  report_text(out, analysis, SIZE_MAX);
  report_json(out, analysis, SIZE_MAX);
  report_folded(out, analysis);
  report_html(out, analysis, SIZE_MAX);
  analysis_free(analysis);
  fclose(out);
  return text;
}

static void assert_survives_the_file(struct recording *original) {
  size_t size;
  char *problem, *file = recording_encode(original, &size);
  struct recording *read = recording_decode(file, size, &problem);
  assert_non_null(read);
  char *expected = all_reports(original), *found = all_reports(read);
  assert_string_equal(found, expected);
  free(found);
  free(expected);
  free(file);
  recording_free(read);
  recording_free(original);
}

TEST(the_file_gives_the_same_reports_as_memory) {
  char *problem;
  assert_survives_the_file(example_recording());
  assert_survives_the_file(recording_load("tests/fixtures/recording-1/tree", &problem));
  assert_survives_the_file(recording_load("tests/fixtures/recording-1/jit", &problem));
}

static uint8_t *unpacked_example(size_t *size) {
  struct recording *original = example_recording();
  char *problem, *file = recording_encode(original, size);
  uint8_t *raw = gzip_unpack(file, *size, size, &problem);
  free(file);
  recording_free(original);
  return raw;
}

TEST(no_part_of_a_file_passes_for_the_whole) {
  size_t size;
  uint8_t *raw = unpacked_example(&size);
  for (size_t length = 0; length < size; length++) {
    char *problem;
    assert_null(recording_decode(raw, length, &problem));
    free(problem);
  }
  free(raw);
}

TEST(a_later_version_is_refused_by_name) {
  size_t size;
  char *problem;
  uint8_t *raw = unpacked_example(&size);
  raw[strlen("..heapprof-recording.")] = 3;
  assert_null(recording_decode(raw, size, &problem));
  assert_non_null(strstr(problem, "version 3"));
  free(problem);
  free(raw);
}

// Returns whether it was accepted.
static bool refuse_or_report(const void *data, size_t size) {
  char *problem;
  struct recording *read = recording_decode(data, size, &problem);
  free(read != NULL ? all_reports(read) : problem);
  recording_free(read);
  return read != NULL;
}

TEST(any_wrong_byte_is_refused_or_harmless) {
  static const uint8_t bytes[] = {0, 1, 2, 37, 127, 255};
  size_t size, accepted = 0, tried = 0;
  uint8_t *raw = unpacked_example(&size);
  for (size_t at = 0; at < size; at++) {
    uint8_t original = raw[at];
    for (size_t i = 0; i < COUNT_OF(bytes); i++, tried++) {
      raw[at] = bytes[i];
      accepted += refuse_or_report(raw, size);
    }
    raw[at] = original;
  }
  assert_in_range(accepted, 100, tried - 100);
  free(raw);
}

TEST(any_wrong_number_in_format_1_is_refused_or_harmless) {
  static const char *const numbers[] = {
      "0", "37", "127", "255", "-1", "500000000", "1152921504606846976", "9223372036854775807",
      "[]"};
  size_t size, accepted = 0, tried = 0;
  char *problem, *file;
  assert_int_equal(file_load(AT_FDCWD, "tests/fixtures/recording-1/tree/" RECORDING_1_FILE,
                             INPUT_LIMIT, &file, &size),
                   0);
  char *raw = gzip_unpack(file, size, &size, &problem), *json = must_format("%.*s", (int)size, raw);
  for (const char *at = json; (at = strpbrk(at, ":,[")) != NULL;) {
    size_t digits = strspn(++at, "0123456789");
    if (digits == 0)
      continue;
    // The numbers in lists are many and alike, so each gets one wrong value.
    for (size_t i = 0; i < (at[-1] == ':' ? COUNT_OF(numbers) : 1); i++, tried++) {
      char *spoilt = must_format("%.*s%s%s", (int)(at - json), json,
                                 numbers[tried % COUNT_OF(numbers)], at + digits);
      accepted += refuse_or_report(spoilt, strlen(spoilt));
      free(spoilt);
    }
  }
  assert_in_range(accepted, 100, tried - 100);
  free(json);
  free(raw);
  free(file);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_file_gives_the_same_reports_as_memory),
      cmocka_unit_test(no_part_of_a_file_passes_for_the_whole),
      cmocka_unit_test(a_later_version_is_refused_by_name),
      cmocka_unit_test(any_wrong_byte_is_refused_or_harmless),
      cmocka_unit_test(any_wrong_number_in_format_1_is_refused_or_harmless),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
