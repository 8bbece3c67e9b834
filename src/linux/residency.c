#include "src/linux/residency.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/memory.h"

// The PAGEMAP_SCAN ioctl of Linux 6.7, which older headers lack.
struct scan_request {
  uint64_t size, flags, start, end, walk_end, regions, capacity, most_pages;
  uint64_t inverted, all_of, any_of, reported;
};

struct scan_region {
  uint64_t start, end, categories;
};

#define SCAN_IOCTL _IOWR('f', 16, struct scan_request)
enum { SCAN_FILE = 1 << 2, SCAN_PRESENT = 1 << 3, SCAN_SWAPPED = 1 << 4, SCAN_ZERO = 1 << 5 };

// The bits of an entry that is read from the file.
enum { ENTRY_EXCLUSIVE = 56, ENTRY_FILE = 61, ENTRY_SWAPPED = 62, ENTRY_PRESENT = 63 };

enum { PAGES_PER_SCAN = 16384, PAGES_PER_READ = 2048, MAPS_LIMIT = 64 << 20 };

// Walking a gap this long costs about as much as another system call.
enum { GAP_WORTH_WALKING = 512 << 10 };

// Only a sanitizer's shadow or a runtime's reservation is larger, and reading it takes seconds.
#define LARGEST_READ_WHOLE (UINT64_C(256) << 30)

struct reader {
  struct residency *job;
  int pagemap;
  uint64_t page;
  size_t next; // the first range that may still get pages, which come in rising order
};

static void count_pages(struct reader *reader, uint64_t start, uint64_t end, bool is_file,
                        bool is_forked) {
  struct residency *job = reader->job;
  job->forked += is_forked && !is_file ? (int64_t)(end - start) : 0;
  while (reader->next < job->count && job->ranges[reader->next].end <= start)
    reader->next++;
  for (size_t i = reader->next; i < job->count && job->ranges[i].start < end; i++) {
    struct page_range *range = &job->ranges[i];
    int64_t bytes = (int64_t)(min_u64(end, range->end) - max_u64(start, range->start));
    if (is_file == range->is_shared) {
      range->resident += bytes;
      range->forked += is_forked ? bytes : 0;
    }
  }
}

static int read_entries(struct reader *reader, uint64_t start, uint64_t end) {
  uint64_t entries[PAGES_PER_READ];
  for (uint64_t at = start; at < end;) {
    size_t wanted = min_u64((end - at) / reader->page, PAGES_PER_READ) * sizeof *entries;
    ssize_t got =
        pread(reader->pagemap, entries, wanted, (off_t)(at / reader->page * sizeof *entries));
    if (got <= 0)
      return got == 0 ? -ESRCH : -errno;
    for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, at += reader->page) {
      uint64_t entry = entries[i];
      bool present = entry >> ENTRY_PRESENT & 1;
      if (present || (reader->job->has_swap && (entry >> ENTRY_SWAPPED & 1)))
        count_pages(reader, at, at + reader->page, entry >> ENTRY_FILE & 1,
                    reader->job->count_forked && present && !(entry >> ENTRY_EXCLUSIVE & 1));
    }
  }
  return 0;
}

static int scan(struct reader *reader, uint64_t start, uint64_t end) {
  struct scan_region regions[256];
  struct scan_request request = {
      .size = sizeof request,
      .start = start,
      .end = end,
      .regions = (uintptr_t)regions,
      .capacity = COUNT_OF(regions),
      .most_pages = PAGES_PER_SCAN,
      .inverted = SCAN_ZERO, // a page that was only read takes no memory
      .all_of = SCAN_ZERO,
      .any_of = SCAN_PRESENT | (reader->job->has_swap ? SCAN_SWAPPED : 0),
      .reported = SCAN_FILE,
  };
  int error = 0;
  while (error == 0 && request.start < end) {
    int count = ioctl(reader->pagemap, SCAN_IOCTL, &request);
    if (count < 0)
      return -errno;
    for (const struct scan_region *region = regions; region < regions + count; region++)
      if (!reader->job->count_forked)
        count_pages(reader, region->start, region->end, region->categories & SCAN_FILE, false);
      else if (error == 0) // only the entries tell whether a page is exclusive
        error = read_entries(reader, region->start, region->end);
    // Some kernels leave `walk_end` short of the regions that they return.
    request.start = max_u64(request.walk_end, count > 0 ? regions[count - 1].end : 0);
  }
  return error;
}

// Visits the pages between two addresses that the ranges need.
static int visit(struct reader *reader, uint64_t low, uint64_t high,
                 int (*read_pages)(struct reader *, uint64_t, uint64_t)) {
  const struct residency *job = reader->job;
  int error = 0;
  while (reader->next < job->count && job->ranges[reader->next].end <= low)
    reader->next++;
  for (size_t i = reader->next; error == 0 && i < job->count && job->ranges[i].start < high;) {
    uint64_t start = max_u64(low, job->ranges[i].start & -reader->page), end = start;
    for (; i < job->count && job->ranges[i].start < min_u64(end + GAP_WORTH_WALKING, high); i++)
      end = min_u64(round_up(job->ranges[i].end, reader->page), high);
    error = read_pages(reader, start, end);
  }
  return error;
}

// Reading costs time even where nothing is resident, so this passes over what is inaccessible.
static int read_without_scan(struct reader *reader, int proc) {
  char *maps = NULL;
  int error = file_load(proc, "maps", MAPS_LIMIT, &maps, NULL);
  uint64_t done = 0;
  for (char *rest = maps, *line; error == 0 && (line = strsep(&rest, "\n")) != NULL && *line;) {
    uint64_t start = max_u64(done, strtoull(line, &line, 16)), end = strtoull(line + 1, &line, 16);
    if (start >= end || strncmp(line, " ---", 4) == 0)
      continue;
    bool whole = reader->job->count_forked && strncmp(line, " rw", 3) == 0 &&
                 end - start <= LARGEST_READ_WHOLE;
    error = whole ? read_entries(reader, start, end) : visit(reader, start, end, read_entries);
    done = end;
  }
  free(maps);
  return error;
}

static int compare_starts(const void *a, const void *b) {
  const struct page_range *left = a, *right = b;
  return (left->start > right->start) - (left->start < right->start);
}

int residency_read(int proc, struct residency *residency) {
  struct page_range *ranges = residency->ranges;
  uint64_t top = 0;
  qsort(ranges, residency->count, sizeof *ranges, compare_starts);
  for (struct page_range *range = ranges; range < ranges + residency->count; range++) {
    range->start = max_u64(range->start, top);
    range->end = top = max_u64(range->end, range->start);
    range->resident = range->forked = 0;
  }
  residency->forked = 0;
  struct reader reader = {residency, openat(proc, "pagemap", O_RDONLY | O_CLOEXEC),
                          (uint64_t)getpagesize(), 0};
  if (reader.pagemap < 0)
    return -errno;
  int error = residency->without_scan   ? -ENOTTY
              : residency->count_forked ? scan(&reader, 0, round_up(top, reader.page))
                                        : visit(&reader, 0, UINT64_MAX, scan);
  if (error == -ENOTTY)
    error = read_without_scan(&reader, proc);
  close(reader.pagemap);
  return error;
}

uint64_t residency_main_stack(int proc) {
  enum { STAT_LIMIT = 4096, NAME_FIELD = 2, STACK_FIELD = 28 };
  char *stat = file_text(proc, "stat", STAT_LIMIT);
  const char *at = stat == NULL ? NULL : strrchr(stat, ')');
  for (int field = NAME_FIELD; at != NULL && field < STACK_FIELD; field++)
    at = strchr(at + 1, ' ');
  uint64_t address = at == NULL ? 0 : strtoull(at, NULL, 10);
  free(stat);
  return address;
}
