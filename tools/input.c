#include "tools/input.h"

#include <string.h>

#include "src/base/text.h"
#include "src/model/recording_file.h"
#include "src/outputs/output_folder.h"
#include "src/symbols/late_names.h"

static bool has_process(const struct recording *recording, int32_t pid) {
  bool found = false;
  ARRAY_EACH(process, recording->processes)
    found |= process->pid == pid;
  return found;
}

static void add_late_names(struct recording *recording, const struct options *flags) {
  size_t count = flags->collector.debug_dirs.count;
  const char **dirs = must_alloc(count + 1, sizeof *dirs);
  memcpy(dirs, flags->collector.debug_dirs.items, count * sizeof *dirs);
  if (recording_add_late_names(recording, dirs) == 0)
    say("--debug-dir gave no frame a better name.\n"
        "It needs debug files or unstripped binaries with the build ids of those that ran.");
  free(dirs);
}

struct recording *read_recording(const char *path, const struct options *flags) {
  const struct analysis_options *options = &flags->analysis;
  if (options->to != 0 && options->to <= options->from)
    usage_error("--to must be later than --from.");
  char *problem = NULL;
  progress_step(options->progress, "reading", 0, 0);
  struct recording *recording = recording_load(path, &problem);
  if (recording != NULL && flags->collector.debug_dirs.count > 0)
    add_late_names(recording, flags);
  progress_clear(options->progress);
  if (recording == NULL)
    say("%s", problem);
  else if (options->pid != 0 && !has_process(recording, options->pid))
    say("%s holds no process %d.\n`heapprof report --by process` lists those that it does.", path,
        options->pid);
  else if (options->at_peak && !recording->has_timeline)
    say("%s holds one moment only, so --peak cannot choose another.\n"
        "Give the folder of a whole recording, or " PEAK_PROFILE " without --peak.",
        path);
  else if ((options->from != 0 || options->to != 0) && !recording->has_timeline)
    say("%s holds one moment only, so --from and --to cannot choose a time.\n"
        "Give the folder of a whole recording.",
        path);
  else if (options->from != 0 && options->from >= recording->duration)
    say("%s ends after %s, which is before --from.\nTimes count from the start of the recording.",
        path, format_duration(recording->duration).text);
  else
    return recording;
  free(problem);
  recording_free(recording);
  return NULL;
}

bool is_no_difference(const struct analysis *analysis, const char *path) {
  if (analysis->is_difference)
    say("%s is a difference of two profiles, not a live heap.\n"
        "Give one of the profiles that it was made from.",
        path);
  return !analysis->is_difference;
}
