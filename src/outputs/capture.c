#include "src/outputs/capture.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "src/base/clock.h"
#include "src/common/hash.h"
#include "src/outputs/symbolize.h"

struct capture {
  struct snapshot *live, *peak;
  bool has_peak;
  struct recording *recording; // without its profiles, and its processes without their strings
  ARRAY(struct process_texts) texts;
};

struct process_texts {
  char command[WIRE_COMMAND_SIZE], ending[48];
};

static void describe_ending(const struct process *process, char *text, size_t size) {
  int status = process->wait_status;
  const char *signal_name = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : NULL;
  if (process->blind.dropped != NULL)
    snprintf(text, size, "was dropped by the collector");
  else if (process->state == PROCESS_REPLACED)
    snprintf(text, size, "was replaced by exec");
  else if (process->oom_killed)
    snprintf(text, size, "was %skilled by the OOM killer", status < 0 ? "probably " : "");
  else if (status >= 0 && WIFEXITED(status))
    snprintf(text, size, "exited with status %d", WEXITSTATUS(status));
  else if (status >= 0)
    snprintf(text, size, "was killed by SIG%s", signal_name != NULL ? signal_name : "RT");
  else
    snprintf(text, size, process->exited_normally ? "exited" : "was killed or called _exit");
}

static void add_process(struct capture *capture, const struct process *process, uint64_t now) {
  const struct chronicle *chronicle = &process->chronicle;
  bool running = process->state == PROCESS_RUNNING;
  uint64_t end = running ? now : process->end_time;
  struct recorded_process out = {
      .pid = process->pid,
      .since = chronicle->since - min_u64(process->heap->start_time, chronicle->since),
      .duration = max_u64(end - min_u64(chronicle->since, end), chronicle->horizon),
      .interval = (int64_t)process->interval,
      .peak_bytes = (int64_t)process->held.peak_bytes,
      .own_allocator = process->blind.own_allocator,
      .footprint = footprint_copy(&chronicle->footprint)};
  ARRAY_ADD(capture->recording->processes, out);
  struct process_texts texts = {.ending = ""};
  memcpy(texts.command, process->command, sizeof texts.command);
  if (!running)
    describe_ending(process, texts.ending, sizeof texts.ending);
  ARRAY_ADD(capture->texts, texts);
}

// For the rows that have none yet. A tally with generated code has several rows, all in one slice,
// and the first takes its history.
static void add_histories(struct capture *capture) {
  struct map split_tallies = {0};
  for (size_t i = capture->recording->histories.count; i < capture->live->rows.count; i++) {
    struct snapshot_row *row = &capture->live->rows.items[i];
    uint64_t hash = hash_mix((uintptr_t)row->tally);
    bool is_first = map_find(&split_tallies, hash, NULL, NULL) == NULL;
    if (is_first && row->stack->has_generated_code)
      map_add(&split_tallies, hash, row);
    struct history *history = is_first ? history_copy(row->tally->history) : NULL;
    ARRAY_ADD(capture->recording->histories, (struct sample_history){history, row->process});
  }
  map_clear(&split_tallies);
}

struct capture *capture_begin(struct heap *heap, const struct snapshot_request *request) {
  struct capture *capture = NEW(struct capture);
  struct snapshot_request at_peak = *request;
  at_peak.view = VIEW_PEAK;
  capture->live = snapshot_begin(heap, request);
  capture->peak = snapshot_begin(heap, &at_peak);
  capture->recording = recording_new(NULL, NULL);
  return capture;
}

// The processes come last, so that no history outlasts its process.
bool capture_continue(struct capture *capture, size_t tallies) {
  if (!capture->has_peak && !(capture->has_peak = snapshot_continue(capture->peak, tallies)))
    return false;
  bool whole = snapshot_continue(capture->live, tallies);
  add_histories(capture);
  if (!whole)
    return false;
  capture->recording->duration = capture->live->duration;
  capture->recording->peak_time = capture->peak->duration;
  uint64_t now = clock_now();
  ARRAY_EACH(process, capture->live->heap->processes)
    if (snapshot_includes(&capture->live->request, *process))
      add_process(capture, *process, now);
  return true;
}

struct capture *capture_take(struct heap *heap, const struct snapshot_request *request) {
  struct capture *capture = capture_begin(heap, request);
  capture_continue(capture, SIZE_MAX);
  return capture;
}

struct recording *capture_symbolize(struct capture *capture) {
  struct recording *recording = capture->recording;
  capture->recording = NULL;
  recording->live = snapshot_symbolize(capture->live);
  recording->peak = snapshot_symbolize(capture->peak);
  for (size_t i = 0; i < recording->processes.count; i++) {
    struct recorded_process *process = &recording->processes.items[i];
    const struct process_texts *texts = &capture->texts.items[i];
    process->name = profile_intern(recording->live, capture->live->processes.items[i].name);
    process->command = profile_intern(recording->live, texts->command);
    process->ending =
        *texts->ending == '\0' ? NULL : profile_intern(recording->live, texts->ending);
  }
  recording_align(recording);
  return recording;
}

void capture_free(struct capture *capture) {
  snapshot_free(capture->live);
  snapshot_free(capture->peak);
  recording_free(capture->recording);
  free(capture->texts.items);
  free(capture);
}
