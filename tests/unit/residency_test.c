// Reads this process's own pages, with PAGEMAP_SCAN where the kernel has it, and without.
#include "src/linux/residency.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#define MIB ((size_t)1 << 20)

static char *map(size_t size, int access, int flags) {
  char *memory = mmap(NULL, size, access, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_true(memory != MAP_FAILED);
  madvise(memory, size, MADV_NOHUGEPAGE);
  return memory;
}

static struct page_range range_of(const char *start, size_t size, uint32_t tag) {
  return (struct page_range){(uintptr_t)start, (uintptr_t)start + size, .tag = tag};
}

static void read_process(pid_t pid, struct residency *residency) {
  char path[32];
  snprintf(path, sizeof path, "/proc/%d", pid);
  int proc = open(path, O_PATH | O_DIRECTORY);
  assert_int_equal(residency_read(proc, residency), 0);
  close(proc);
}

TEST(counts_the_touched_pages_of_each_range) {
  size_t page = (size_t)getpagesize();
  char *sparse = map(4000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE);
  char *full = map(100 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
  char *shared = map(MIB, PROT_READ | PROT_WRITE, MAP_SHARED);
  char *reserved = map(64000 * MIB, PROT_NONE, MAP_PRIVATE);
  int fd = open("/proc/self/exe", O_RDONLY);
  char *file = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE, fd, 0);
  madvise(file, 3 * page, MADV_DONTNEED);
  file[page] = ((volatile char *)file)[0];
  for (size_t i = 0; i < 4000; i += 2)
    sparse[i * page] = 1;
  memset(full, 1, 100 * MIB);
  memset(shared, 1, MIB / 2);

  const size_t expected[] = {2000 * page, 100, 90 * MIB - 100, 10 * MIB, MIB / 2, 0, page};
  for (int without_scan = 0; without_scan < 2; without_scan++) {
    struct page_range ranges[] = {range_of(sparse, 4000 * page, 0),
                                  range_of(full, 100, 1),
                                  range_of(full + 100, 90 * MIB - 100, 2),
                                  range_of(full + 80 * MIB, 20 * MIB, 3), // overlaps
                                  range_of(shared, MIB, 4),
                                  range_of(reserved, 64000 * MIB, 5),
                                  range_of(file, 3 * page, 6)};
    ranges[4].is_shared = true;
    read_process(getpid(),
                 &(struct residency){ranges, COUNT_OF(ranges), .without_scan = without_scan});
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
      assert_int_equal(ranges[i].resident, expected[ranges[i].tag]);
  }
  munmap(full, 100 * MIB);
}

TEST(tells_which_pages_a_child_still_shares) {
  char *memory = map(8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE), byte = 0;
  memset(memory, 1, 8 * MIB);
  int hold[2];
  assert_int_equal(pipe(hold), 0);
  pid_t child = fork();
  if (child == 0) {
    close(hold[1]);
    _exit((int)read(hold[0], &byte, 1));
  }
  memset(memory, 2, 3 * MIB);
  for (int without_scan = 0; without_scan < 2; without_scan++) {
    struct page_range ranges[] = {range_of(memory, 6 * MIB, 0), range_of(&byte, 1, 1)};
    struct residency residency = {ranges, 2, .count_forked = true, .without_scan = without_scan};
    read_process(child, &residency);
    assert_int_equal(ranges[0].resident, 6 * MIB);
    assert_int_equal(ranges[0].forked, 3 * MIB);
    assert_true(residency.forked >= (int64_t)(5 * MIB));
  }
  close(hold[1]);
  waitpid(child, NULL, 0);
}

TEST(finds_the_main_stack) {
  int proc = open("/proc/self", O_PATH | O_DIRECTORY);
  assert_in_range(residency_main_stack(proc) - (uintptr_t)__builtin_frame_address(0), 0, MIB);
  close(proc);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(counts_the_touched_pages_of_each_range),
      cmocka_unit_test(tells_which_pages_a_child_still_shares),
      cmocka_unit_test(finds_the_main_stack),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
