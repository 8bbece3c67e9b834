#include "tools/analysis_flags.h"

#include "src/base/text.h"
#include "src/outputs/output_folder.h"

static bool has_process(const struct recording *recording, int32_t pid) {
  bool found = false;
  ARRAY_EACH(process, recording->processes)
    found |= process->pid == pid;
  ARRAY_EACH(sample, recording->live->samples)
    found |= sample->pid == pid;
  return found;
}

struct recording *read_recording(const char *path, const struct analysis_options *options) {
  char *problem = NULL;
  struct recording *recording = recording_load(path, options->progress, &problem);
  progress_clear(options->progress);
  if (recording == NULL)
    say("%s", problem);
  else if (options->pid != 0 && !has_process(recording, options->pid))
    say("%s holds no process %d.\n`heapprof report --by process` lists those that it does.", path,
        options->pid);
  else if (options->at_peak && recording->peak == NULL)
    say("%s holds one moment only, so --peak cannot choose another.\n"
        "Give the folder of a whole recording, or " PEAK_PROFILE " without --peak.",
        path);
  else
    return recording;
  free(problem);
  recording_free(recording);
  return NULL;
}
