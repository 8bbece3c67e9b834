#include "tools/analysis_flags.h"

#include "src/base/text.h"
#include "src/common/quantity.h"
#include "src/outputs/output_folder.h"

void analysis_flags_take(struct analysis_options *options, int option, const char *value) {
  char *problem;
  switch (option) {
  case 'p':
    options->pid = pid_argument("--pid", value);
    break;
  case FLAG_BY:
    options->by = choice_argument("--by", value, grouping_names);
    break;
  case FLAG_NO_FOLD:
    options->fold.off = true;
    break;
  case FLAG_WRAPPER:
    if ((problem = fold_pattern_problem(value)) != NULL)
      usage_error("--wrapper: \"%s\" is not a usable regular expression: %s.", value, problem);
    ARRAY_ADD(options->fold.wrappers, value);
    break;
  default:
    break;
  }
}

size_t top_argument(const char *text) {
  uint64_t count = 0;
  if (!parse_count(text, &count))
    usage_error("--top: \"%s\" is not a whole number.", text);
  return count == 0 ? SIZE_MAX : count;
}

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
