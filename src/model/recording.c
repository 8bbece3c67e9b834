#include "src/model/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/gzip.h"
#include "src/base/text.h"

struct recording *recording_new(struct profile *live, struct profile *peak) {
  struct recording *recording = NEW(struct recording);
  recording->live = live;
  recording->peak = peak;
  recording->finished = true;
  return recording;
}

void recording_free(struct recording *recording) {
  if (recording == NULL)
    return;
  ARRAY_EACH(entry, recording->histories)
    free(entry->history);
  ARRAY_EACH(process, recording->processes)
    free(process->footprint.rss.items);
  free(recording->histories.items);
  free(recording->processes.items);
  profile_free(recording->live);
  profile_free(recording->peak);
  free(recording);
}

void recording_align(struct recording *recording) {
  size_t cohorts = SIZE_MAX;
  for (int extra = 0; extra <= RECORDING_EXTRA_LEVELS && cohorts > RECORDING_COHORT_BUDGET;
       extra++) {
    ARRAY_EACH(process, recording->processes)
      process->level = tick_level(process->duration) + extra;
    cohorts = 0;
    ARRAY_EACH(entry, recording->histories) {
      if (entry->history == NULL)
        continue;
      history_coarsen(entry->history, recording->processes.items[entry->process].level);
      cohorts += entry->history->count;
    }
  }
}

static struct recording *load_file(const char *path, struct progress *progress, char **problem) {
  char *data, *cause;
  size_t size;
  struct recording *recording = NULL;
  int result = file_load(AT_FDCWD, path, INPUT_LIMIT, &data, &size);
  if (result == 0) {
    recording = recording_decode(data, size, progress, &cause);
    free(data);
  } else if (result == -EFBIG) {
    cause = must_format("it is larger than %s, which is the limit", format_size(INPUT_LIMIT).text);
  } else {
    cause = must_copy_text(strerror(-result));
  }
  if (recording != NULL)
    return recording;
  *problem = must_format("cannot read %s: %s.\nGive a folder that `heapprof run` or `collect` "
                         "wrote, or a whole pprof heap profile.",
                         path, cause);
  free(cause);
  return NULL;
}

struct recording *recording_load(const char *path, struct progress *progress, char **problem) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
    return load_file(path, progress, problem);
  static const char *const names[] = {RECORDING_FILE, "exit.pb.gz"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    char *file = must_format("%s/%s", path, names[i]);
    bool present = access(file, F_OK) == 0 || errno != ENOENT;
    struct recording *recording = present ? load_file(file, progress, problem) : NULL;
    free(file);
    if (present)
      return recording;
  }
  *problem = must_format("%s holds no " RECORDING_FILE " or exit.pb.gz.\n"
                         "Give the folder that `heapprof run` or `collect` wrote.",
                         path);
  return NULL;
}
