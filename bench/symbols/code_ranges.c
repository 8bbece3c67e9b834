// Adds code ranges with a look-up after each, to the collector's table and to one sorted array.
#include <stdio.h>
#include <string.h>

#include "src/base/clock.h"
#include "src/base/interner.h"
#include "src/common/hash.h"
#include "src/symbols/jit/code_table.h"

enum { SIZE = 64, ROUNDS = 5, SMALL = 100000, LARGE = 1000000 };

// A runtime fills several code spaces at once, each upwards.
static uint64_t in_spaces(size_t index) {
  return (hash_mix(index) % 16 << 40) + index * SIZE;
}

static uint64_t scattered(size_t index) {
  return hash_mix(index) / SIZE * SIZE;
}

static uint64_t reused(size_t index) {
  return index % 4 * SIZE;
}

struct workload {
  const char *name;
  uint64_t (*address_of)(size_t index);
  size_t window; // look-ups fall evenly on this many of the latest ranges
};

static uint64_t asked_after(const struct workload *work, size_t index) {
  return work->address_of(index - hash_mix(~index) % min_u64(index + 1, work->window)) + SIZE / 2;
}

static void require(bool found) {
  if (!found) {
    fputs("a look-up failed\n", stderr);
    exit(1);
  }
}

static void batched(const struct workload *work, size_t count) {
  struct interner strings = {0};
  struct code_table table = {.strings = &strings};
  for (size_t i = 0; i < count; i++) {
    code_table_add(&table, (struct jit_code){work->address_of(i), {i, i}, .name = "code"}, SIZE);
    require(code_table_resolve(&table, asked_after(work, i), i, &(struct source_line){0}));
  }
  code_table_free(&table);
  interner_clear(&strings);
}

static size_t count_up_to(const struct range *ranges, size_t count, uint64_t address) {
  size_t low = 0;
  while (low < count) {
    size_t middle = (low + count) / 2;
    if (ranges[middle].start <= address)
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

static void one_at_a_time(const struct workload *work, size_t count) {
  struct range *ranges = must_alloc(count, sizeof *ranges);
  for (size_t i = 0; i < count; i++) {
    uint64_t start = work->address_of(i), asked = asked_after(work, i);
    size_t place = count_up_to(ranges, i, start);
    memmove(ranges + place + 1, ranges + place, (i - place) * sizeof *ranges);
    ranges[place] = (struct range){.start = start, .end = start + SIZE};
    require(asked < ranges[count_up_to(ranges, i + 1, asked) - 1].end);
  }
  free(ranges);
}

static uint64_t time_of(void (*run)(const struct workload *, size_t), const struct workload *work,
                        size_t count) {
  uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
  run(work, count);
  return clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void report(const struct workload *work) {
  uint64_t small = UINT64_MAX, large = UINT64_MAX;
  for (int round = 0; round < ROUNDS; round++) {
    small = min_u64(small, time_of(batched, work, SMALL));
    large = min_u64(large, time_of(batched, work, LARGE));
  }
  uint64_t plain = time_of(one_at_a_time, work, SMALL);
  printf("%-28s 100,000: %.1f ms  1,000,000: %.1f ms (%.1f times)  "
         "100,000 one at a time: %.0f ms (%.0f times)\n",
         work->name, (double)small / MILLISECOND, (double)large / MILLISECOND,
         (double)large / (double)small, (double)plain / MILLISECOND, (double)plain / (double)small);
}

int main(void) {
  report(&(struct workload){"16 spaces, latest 10,000", in_spaces, 10000});
  report(&(struct workload){"16 spaces, any range", in_spaces, LARGE});
  report(&(struct workload){"scattered, any range", scattered, LARGE});
  report(&(struct workload){"4 addresses, reused", reused, LARGE});
  return 0;
}
