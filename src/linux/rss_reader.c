#include "src/linux/rss_reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/memory.h"

enum {
  STATUS_LIMIT = 1 << 20,
  MAPS_LIMIT = 64 << 20,
  LARGEST_GUARD = 64 << 10,
  // Stacks grow down, so a huge one is only counted this far from its top.
  DEEPEST_COUNTED = 16 << 20,
};

static int64_t field(const char *status, const char *name) {
  const char *found = strstr(status, name);
  return found == NULL ? -1 : strtoll(found + strlen(name), NULL, 10);
}

static int64_t kibibytes(const char *status, const char *name) {
  int64_t value = field(status, name);
  return value < 0 ? 0 : value << 10;
}

bool rss_read(int proc, struct rss *rss) {
  char *status;
  if (file_load(proc, "status", STATUS_LIMIT, &status, NULL) != 0)
    return false;
  bool alive = field(status, "\nRssAnon:") >= 0;
  if (alive) {
    rss->anonymous = kibibytes(status, "\nRssAnon:");
    rss->files = kibibytes(status, "\nRssFile:");
    rss->shared = kibibytes(status, "\nRssShmem:");
    rss->swapped = kibibytes(status, "\nVmSwap:");
    rss->highest = kibibytes(status, "\nVmHWM:");
    rss->main_stack = kibibytes(status, "\nVmStk:");
    rss->threads = field(status, "\nThreads:");
    rss->thread_stacks = rss->threads > 1 ? rss->thread_stacks : 0;
  }
  free(status);
  return alive;
}

static int64_t present_bytes(int pagemap, uint64_t start, uint64_t end) {
  uint64_t page = (uint64_t)getpagesize(), entries[512];
  int64_t present = 0;
  for (uint64_t at = start / page; at < end / page; at += COUNT_OF(entries)) {
    size_t wanted = min_u64(end / page - at, COUNT_OF(entries)) * sizeof *entries;
    ssize_t got = pread(pagemap, entries, wanted, (off_t)(at * sizeof *entries));
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *entries; i++)
      present += (int64_t)(entries[i] >> 63);
  }
  return present * (int64_t)page;
}

// glibc's thread stacks are anonymous, and lie directly above a small mapping with no access.
static int64_t count_stacks(char *maps, int pagemap, int64_t stacks) {
  int64_t bytes = 0;
  uint64_t guard_end = 0;
  for (char *line; stacks > 0 && (line = strsep(&maps, "\n")) != NULL;) {
    uint64_t start, end, inode;
    char access[5];
    if (sscanf(line, "%lx-%lx %4s %*x %*s %lu", &start, &end, access, &inode) != 4 || inode != 0)
      continue;
    if (strcmp(access, "---p") == 0 && end - start <= LARGEST_GUARD) {
      guard_end = end;
    } else if (start == guard_end && strncmp(access, "rw", 2) == 0) {
      bytes += present_bytes(pagemap, end - min_u64(end - start, DEEPEST_COUNTED), end);
      stacks--;
    }
  }
  return bytes;
}

int64_t rss_thread_stacks(int proc, int64_t threads) {
  char *maps;
  if (threads <= 1 || file_load(proc, "maps", MAPS_LIMIT, &maps, NULL) != 0)
    return 0;
  int pagemap = openat(proc, "pagemap", O_RDONLY | O_CLOEXEC);
  int64_t bytes = pagemap < 0 ? 0 : count_stacks(maps, pagemap, threads - 1);
  if (pagemap >= 0)
    close(pagemap);
  free(maps);
  return bytes;
}

int64_t rss_own_anonymous(void) {
  struct rss rss = {0};
  int proc = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
  rss_read(proc, &rss);
  descriptor_close(&proc);
  return rss.anonymous;
}
