#include "src/base/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "src/base/clock.h"

enum { STEPS_PER_LOOK = 256 };

struct progress progress_start(void) {
  return (struct progress){.next_time =
                               isatty(STDERR_FILENO) ? clock_now() + 300 * MILLISECOND : 0};
}

void progress_step(struct progress *progress, const char *doing, size_t done, size_t total) {
  if (progress == NULL || progress->next_time == 0 || done % STEPS_PER_LOOK != 0 ||
      clock_now() < progress->next_time)
    return;
  fprintf(stderr, "\r\033[Kheapprof: %s...", doing);
  if (total > 0)
    fprintf(stderr, " %zu%%", 100 * done / total);
  progress->shown = true;
  progress->next_time = clock_now() + 100 * MILLISECOND;
}

void progress_clear(struct progress *progress) {
  if (progress != NULL && progress->shown) {
    fputs("\r\033[K", stderr);
    progress->shown = false;
  }
}
