// The host's sampler and the collector's weights together. Each workload is run many times; the
// mean must be the truth, and the spread what docs/reference/sampling.md says.
#include <math.h>

#include "src/heap/weight.h"
#include "src/preload/os/arch.h"
#include "src/preload/sampler/sampler.h"
#include "tests/unit/unit.h"

enum { INTERVAL = 4096, TRIALS = 400 };
#define STANDARD_ERRORS 4.5

struct workload {
  const uint64_t *sizes; // repeated in turn
  size_t size_count;
  size_t blocks, blocks_per_thread;
  size_t counted; // only blocks of the first this many sizes are in the estimate
};

static struct amount estimate(const struct workload *work, uint64_t interval, uint64_t trial) {
  struct sampler sampler;
  struct amount sum = {0, 0};
  for (size_t i = 0; i < work->blocks; i++) {
    uint64_t identity = trial * work->blocks + i, size = work->sizes[i % work->size_count];
    if (i % work->blocks_per_thread == 0)
      sampler_begin(&sampler, identity, interval);
    if (!arch_count_down(&sampler.countdown, size))
      continue;
    sampler_redraw(&sampler, interval);
    if (i % work->size_count < work->counted)
      sum = amount_plus(sum,
                        sample_weight(size, interval, hash_mix(~identity) >> (64 - DITHER_BITS)));
  }
  return sum;
}

static void expect_unbiased(const struct workload *work, uint64_t interval) {
  double bytes = 0, objects = 0, byte_variance = 0, object_variance = 0;
  for (size_t i = 0; i < work->blocks; i++) {
    double size = (double)work->sizes[i % work->size_count];
    if (i % work->size_count >= work->counted)
      continue;
    double p = 1 - exp(-size / (double)interval);
    bytes += size;
    objects++;
    byte_variance += size * size * (1 - p) / p;
    object_variance += (1 - p) / p + fmin(p / 4, 1 - p); // the second term is for rounding
  }
  double byte_error = 0, object_error = 0, squares = 0;
  for (uint64_t trial = 0; trial < TRIALS; trial++) {
    struct amount sum = estimate(work, interval, trial);
    byte_error += ((double)sum.bytes - bytes) / TRIALS;
    object_error += ((double)sum.objects - objects) / TRIALS;
    squares += pow((double)sum.bytes - bytes, 2) / TRIALS;
  }
  assert_true(fabs(byte_error) <= STANDARD_ERRORS * sqrt(byte_variance / TRIALS));
  assert_true(fabs(object_error) <= STANDARD_ERRORS * sqrt(object_variance / TRIALS));
  assert_true(fabs(squares - byte_variance) <=
              STANDARD_ERRORS * sqrt(2.0 / TRIALS) * byte_variance);
  assert_true(byte_variance <= bytes * (double)interval);

  struct amount exact = estimate(work, 1, 0);
  assert_int_equal(exact.bytes, (uint64_t)bytes);
  assert_int_equal(exact.objects, (uint64_t)objects);
}

#define SIZES(...) (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__}))

TEST(tiny_blocks) {
  expect_unbiased(&(struct workload){SIZES(1), 100000, SIZE_MAX, 1}, INTERVAL);
  expect_unbiased(&(struct workload){SIZES(8), 50000, SIZE_MAX, 1}, INTERVAL);
}

TEST(blocks_near_the_interval) {
  for (uint64_t size = INTERVAL / 2; size <= 2 * INTERVAL; size += INTERVAL / 2)
    expect_unbiased(&(struct workload){SIZES(size), 2000, SIZE_MAX, 1}, INTERVAL);
}

TEST(huge_blocks_are_exact) {
  expect_unbiased(&(struct workload){SIZES(UINT64_C(5) << 30), 100, SIZE_MAX, 1}, INTERVAL);
}

TEST(mixed_sizes_on_one_stack) {
  expect_unbiased(&(struct workload){SIZES(16, 16, 300, 5000, 24, 1 << 20), 6000, SIZE_MAX, 6},
                  INTERVAL);
}

// A fixed stride would take the first site always or never.
TEST(a_pattern_whose_period_is_the_interval) {
  expect_unbiased(&(struct workload){SIZES(64, INTERVAL - 64), 20000, SIZE_MAX, 1}, INTERVAL);
}

TEST(small_blocks_right_after_huge_ones) {
  expect_unbiased(&(struct workload){SIZES(32, 1 << 24), 20000, SIZE_MAX, 1}, INTERVAL);
}

TEST(thousands_of_short_threads) {
  expect_unbiased(&(struct workload){SIZES(48), 15000, 3, 1}, INTERVAL);
}

TEST(the_smallest_and_largest_intervals) {
  expect_unbiased(&(struct workload){SIZES(1, 2, 3), 3000, SIZE_MAX, 3}, 2);
  expect_unbiased(&(struct workload){SIZES(UINT64_C(1) << 36), 3000, SIZE_MAX, 1}, UINT64_C(1)
                                                                                       << 40);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tiny_blocks),
      cmocka_unit_test(blocks_near_the_interval),
      cmocka_unit_test(huge_blocks_are_exact),
      cmocka_unit_test(mixed_sizes_on_one_stack),
      cmocka_unit_test(a_pattern_whose_period_is_the_interval),
      cmocka_unit_test(small_blocks_right_after_huge_ones),
      cmocka_unit_test(thousands_of_short_threads),
      cmocka_unit_test(the_smallest_and_largest_intervals),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
