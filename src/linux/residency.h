// Which parts of a process's addresses are in memory, from /proc/PID/pagemap. Each system call
// covers so little that the process's own mmap waits about 0.2 ms at most. Any thread may use this.
#ifndef LINUX_RESIDENCY_H
#define LINUX_RESIDENCY_H

#include "src/base/page_range.h"

struct residency {
  struct page_range *ranges;
  size_t count;
  bool has_swap;     // otherwise the entries that look swapped out are guard pages
  bool count_forked; // this takes 14 ms for each resident GiB of the whole process, not 2
  bool without_scan; // as on Linux before 6.7, which has no PAGEMAP_SCAN
  int64_t forked;    // the result of `count_forked`: anonymous bytes shared with another process
};

// `proc` is an open /proc/PID. Sorts the ranges and fills them in. Where they overlap, a page
// counts in the one that starts first. Returns 0, or a negative errno value.
int residency_read(int proc, struct residency *residency);

// An address near the top of the main thread's stack, or 0.
uint64_t residency_main_stack(int proc);

#endif
