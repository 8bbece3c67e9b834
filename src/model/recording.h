// All that is known about a run: its two profiles, and how they came to be.
// docs/recording.md describes the file.
#ifndef MODEL_RECORDING_H
#define MODEL_RECORDING_H

#include "src/base/progress.h"
#include "src/model/footprint.h"
#include "src/model/history.h"
#include "src/model/profile.h"

#define RECORDING_FILE "recording.json.gz"
#define RECORDING_FORMAT "heapprof-recording"

enum {
  RECORDING_VERSION = 1,
  // Past this many cohorts, ticks are lengthened by up to RECORDING_EXTRA_LEVELS.
  RECORDING_COHORT_BUDGET = 1000000,
  RECORDING_EXTRA_LEVELS = 2,
};

// Strings belong to the recording's `live` profile.
struct recorded_process {
  int32_t pid;
  const char *name, *command;
  const char *ending; // "exited with status 0" and the like; NULL while it runs
  uint64_t since;     // from the start of the recording until the process was first seen
  uint64_t duration;
  uint8_t level; // of its histories
  int64_t interval, peak_bytes;
  bool own_allocator; // so its blocks bypass the hooks
  struct footprint footprint;
};

struct sample_history {
  struct history *history; // NULL if nothing is known
  uint32_t process;
};

struct recording {
  struct profile *live;                   // as exit.pb.gz
  struct profile *peak;                   // as peak.pb.gz; NULL if this was made from one profile
  ARRAY(struct sample_history) histories; // none, or one for each sample of `live`
  ARRAY(struct recorded_process) processes;
  uint64_t duration, peak_time;
  bool finished; // or else it is a checkpoint, and the run went on
};

// Takes the profiles. With no `peak`, there is no timeline.
struct recording *recording_new(struct profile *live, struct profile *peak);
void recording_free(struct recording *recording);

static inline bool recording_has_timeline(const struct recording *recording) {
  return recording->peak != NULL;
}

// Brings each history to its process's level, within the budget. Call once all are added.
void recording_align(struct recording *recording);

// Gzipped JSON, which the caller frees.
void *recording_encode(const struct recording *recording, size_t *size);

// Takes a recording or a pprof heap profile, gzipped or not. On failure returns NULL, and in
// `*problem` the cause, which the caller frees.
struct recording *recording_decode(const void *data, size_t size, struct progress *progress,
                                   char **problem);

// Takes a file, or a folder that `run` or `collect` wrote. `*problem` is a whole message for `say`.
struct recording *recording_load(const char *path, struct progress *progress, char **problem);

#endif
