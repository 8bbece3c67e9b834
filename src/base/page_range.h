// A range of a process's addresses, and how much of it is in memory.
#ifndef BASE_PAGE_RANGE_H
#define BASE_PAGE_RANGE_H

#include "src/common/basics.h"

struct page_range {
  uint64_t start, end; // need not be at the edges of pages
  bool is_shared;      // MAP_SHARED. In any other range, only anonymous pages count
  uint32_t tag;        // the caller's
  int64_t resident;    // bytes in RAM or swapped out
  int64_t forked;      // of those, the bytes shared with another process, if they were counted
};

#endif
