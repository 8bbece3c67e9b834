#include "src/linux/rss_reader.h"

#include <fcntl.h>
#include <string.h>

#include "src/base/files.h"
#include "src/base/memory.h"

enum { STATUS_LIMIT = 1 << 20 };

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
    rss->stack_size = kibibytes(status, "\nVmStk:");
    rss->threads = field(status, "\nThreads:");
  }
  free(status);
  return alive;
}

int64_t rss_own_anonymous(void) {
  struct rss rss = {0};
  int proc = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
  rss_read(proc, &rss);
  descriptor_close(&proc);
  return rss.anonymous;
}
