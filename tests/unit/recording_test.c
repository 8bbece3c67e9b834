#include "src/model/recording.h"

#include "src/analysis/course.h"
#include "src/base/gzip.h"
#include "src/model/base64.h"
#include "src/report/report.h"
#include "tests/unit/unit.h"

#define TWO_WEEKS (14 * 86400 * SECOND)

struct block {
  uint64_t born, died;
  int64_t bytes;
};

// Blocks come at an even pace and a random one goes. Fills `blocks` with their true lives.
static struct history *churn(struct block *blocks, size_t count, uint64_t duration, uint64_t seed) {
  struct history *history = NULL;
  for (size_t i = 0; i < count; i++) {
    uint64_t now = duration / count * (i + 1);
    blocks[i] = (struct block){now, UINT64_MAX, (int64_t)(1 + next_random(&seed) % 1000)};
    history_add(&history, now, blocks[i].bytes);
    struct block *victim = &blocks[next_random(&seed) % (i + 1)];
    if (victim->died == UINT64_MAX)
      history_remove(&history, victim->born, victim->died = now, victim->bytes);
  }
  return history;
}

static struct curve curve_of(struct course *course, const struct history *history,
                             uint64_t duration) {
  *course = (struct course){.level = tick_level(duration), .duration = duration};
  course_add(course, history, 0, INT64_MAX, 1);
  struct curve curve;
  curve_init(&curve, course, 0, course_ticks(course) - 1);
  return curve;
}

TEST(histories_are_exact_and_bounded_however_long_the_run) {
  enum { BLOCKS = 50000 };
  static struct block blocks[BLOCKS];
  for (uint64_t duration = 2 * SECOND; duration < 10 * TWO_WEEKS; duration *= 30) {
    struct history *history = churn(blocks, BLOCKS, duration, duration);
    struct course course;
    struct curve curve = curve_of(&course, history, duration);
    assert_in_range(curve.last + 1, HISTORY_TICKS / 2, HISTORY_TICKS);
    assert_true(history->count <= HISTORY_TICKS * (HISTORY_TICKS + 1) / 2);
    uint64_t length = FINEST_TICK << course.level;
    for (int tick = 0; tick <= curve.last; tick++) {
      int64_t live = 0, moved = 0;
      for (const struct block *block = blocks; block < blocks + BLOCKS; block++) {
        bool now = block->born < length * (tick + 1) && block->died >= length * (tick + 1);
        live += now * block->bytes;
        moved += (now != (block->died == UINT64_MAX)) * block->bytes;
      }
      assert_int_equal(curve.bytes[tick], live);
      assert_int_equal(curve_change(&curve, tick, curve.last).variance, moved);
    }
    free(course.cohorts.items);
    free(history);
  }
}

TEST(a_replay_leaves_no_trace) {
  struct history *history = NULL;
  history_add(&history, SECOND, 100);
  history_remove(&history, SECOND, 9 * SECOND, 100);
  history_restore(&history, SECOND, 9 * SECOND, 100);
  assert_int_equal(history->count, 1);
  assert_true(history->cohorts[0].bytes == 100 && history->cohorts[0].died == STILL_LIVE);
  assert_int_equal(history->cohorts[0].born, tick_at(SECOND, history->level));
  history_add(&history, 2 * SECOND, 50);
  history_remove_oldest(&history, 9 * SECOND, 120);
  assert_int_equal(history->count, 3);
  assert_true(history->cohorts[2].bytes == 30 && history->cohorts[2].died == STILL_LIVE);
  free(history);
}

TEST(rss_readings_keep_the_last_of_each_tick) {
  struct footprint footprint = {0};
  for (uint64_t time = SECOND; time <= TWO_WEEKS; time += SECOND) {
    footprint.last.anonymous = (int64_t)(time / SECOND);
    footprint_note(&footprint, time, 0);
  }
  assert_int_equal(footprint.rss.count, tick_at(TWO_WEEKS, footprint.level) + 1);
  for (size_t tick = 0; tick + 1 < footprint.rss.count; tick++)
    assert_int_equal(footprint.rss.items[tick],
                     ((FINEST_TICK << footprint.level) * (tick + 1) - 1) / SECOND);
  free(footprint.rss.items);
}

TEST(base64_follows_the_standard) {
  static const char *const texts[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg=="};
  for (size_t length = 0, size; length < COUNT_OF(texts); length++) {
    char *text = base64_encode("foob", length), *data = base64_decode(text, &size);
    assert_string_equal(text, texts[length]);
    assert_int_equal(size, length);
    assert_memory_equal(data, "foob", length);
    free(data);
    free(text);
  }
}

static struct recording *example(size_t samples, size_t blocks_each) {
  struct recording *recording = recording_new(profile_new(), profile_new());
  struct recorded_process process = {
      .pid = 7, .name = "app", .command = "./app", .duration = SECOND, .interval = 64};
  process.footprint.last.anonymous = 4096;
  footprint_note(&process.footprint, 100 * MILLISECOND, 1000);
  ARRAY_ADD(recording->processes, process);
  struct block *blocks = must_alloc(blocks_each, sizeof *blocks);
  struct history *history = churn(blocks, blocks_each, SECOND, 1);
  for (size_t i = 0; i < samples; i++) {
    profile_add_sample(recording->live,
                       &(struct profile_sample){.values = {1, 900, 1, 900}, .pid = 7});
    ARRAY_ADD(recording->histories, (struct sample_history){history_copy(history), 0});
  }
  free(history);
  free(blocks);
  recording_align(recording);
  return recording;
}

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

TEST(the_file_gives_the_same_reports_as_memory) {
  struct recording *original = example(2, 1000);
  size_t size;
  char *problem, *file = recording_encode(original, &size);
  struct recording *read = recording_decode(file, size, NULL, &problem);
  assert_non_null(read);
  char *expected = all_reports(original), *found = all_reports(read);
  assert_string_equal(found, expected);
  free(found);
  free(expected);
  free(file);
  recording_free(read);
  recording_free(original);
}

TEST(too_many_cohorts_make_the_ticks_longer) {
  struct recording *recording = example(400, 50000);
  assert_int_equal(recording->processes.items[0].level, 1);
  assert_true(400 * recording->histories.items[0].history->count <= RECORDING_COHORT_BUDGET);
  recording_free(recording);
}

TEST(any_wrong_number_is_refused_or_harmless) {
  static const char *const numbers[] = {"0",
                                        "1",
                                        "2",
                                        "37",
                                        "127",
                                        "255",
                                        "-1",
                                        "500000000",
                                        "1152921504606846976",
                                        "9223372036854775807",
                                        "[]"};
  struct recording *original = example(1, 12);
  size_t size, accepted = 0, refused = 0;
  char *problem, *file = recording_encode(original, &size);
  char *raw = gzip_unpack(file, size, &size, &problem), *json = must_format("%.*s", (int)size, raw);
  for (const char *at = json; (at = strpbrk(at, ":,[")) != NULL;) {
    size_t digits = strspn(++at, "0123456789");
    for (size_t i = 0; digits > 0 && i < COUNT_OF(numbers); i++) {
      char *spoilt = must_format("%.*s%s%s", (int)(at - json), json, numbers[i], at + digits);
      struct recording *read = recording_decode(spoilt, strlen(spoilt), NULL, &problem);
      free(read != NULL ? all_reports(read) : problem);
      ++*(read != NULL ? &accepted : &refused);
      recording_free(read);
      free(spoilt);
    }
  }
  assert_true(accepted > 100 && refused > 100);
  free(json);
  free(raw);
  free(file);
  recording_free(original);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(histories_are_exact_and_bounded_however_long_the_run),
      cmocka_unit_test(a_replay_leaves_no_trace),
      cmocka_unit_test(rss_readings_keep_the_last_of_each_tick),
      cmocka_unit_test(base64_follows_the_standard),
      cmocka_unit_test(the_file_gives_the_same_reports_as_memory),
      cmocka_unit_test(too_many_cohorts_make_the_ticks_longer),
      cmocka_unit_test(any_wrong_number_is_refused_or_harmless),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
