// heapprof attach: profiles a process that is already running, for a while.
#include "src/linux/attach/attach.h"

#include <signal.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "tools/command.h"
#include "tools/ending.h"
#include "tools/library_path.h"
#include "tools/options/values.h"
#include "tools/output.h"
#include "tools/stop_request.h"

// Time for its hello to be read.
#define GRACE SECOND

// Being stopped in the middle of a call would keep the process's threads stopped too.
static void block_signals_for_tracing(void) {
  static const int numbers[] = {SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU};
  sigset_t set;
  sigemptyset(&set);
  for (size_t i = 0; i < COUNT_OF(numbers); i++)
    sigaddset(&set, numbers[i]);
  sigprocmask(SIG_BLOCK, &set, NULL);
}

// Returns whether the process is still there.
static bool collect_for(struct collector *collector, const struct stop_request *stop,
                        uint64_t duration) {
  uint64_t start = clock_now();
  for (;;) {
    collector_round(collector);
    uint64_t elapsed = clock_now() - start;
    const struct process *process = heap_find_pid(collector->heap, collector->heap->command_pid);
    if (process != NULL ? process->state != PROCESS_RUNNING : elapsed > GRACE)
      return false;
    if (stop->made || (duration != 0 && elapsed >= duration))
      return true;
  }
}

static bool profile_attached(struct collector *collector, const struct stop_request *stop,
                             const struct attachment *attachment, uint64_t duration) {
  uint64_t start = clock_now();
  say("attached to %s (pid %d), which stood still for %.2f ms. Ctrl-C detaches%s%s.",
      attachment->name, attachment->pid, (double)attachment->stopped_for / MILLISECOND,
      duration != 0 ? ", as does the end of " : "",
      duration != 0 ? format_duration(duration).text : "");
  bool lives = collect_for(collector, stop, duration);
  // Children that it has forked meanwhile have the patches too.
  pid_list patched = {0};
  ARRAY_EACH(process, collector->heap->processes)
    if ((*process)->state == PROCESS_RUNNING && (*process)->blind.is_attached &&
        (*process)->pid != attachment->pid)
      ARRAY_ADD(patched, (*process)->pid);
  ARRAY_ADD(patched, attachment->pid);
  char *headline = must_format(lives ? "profiled %s for %s." : "%s ended or called exec after %s.",
                               attachment->name, format_duration(clock_now() - start).text);
  bool saved = finish_and_summarize(collector, headline, false);
  ARRAY_EACH(pid, patched)
    attach_stop(attachment, *pid);
  free(patched.items);
  free(headline);
  return saved;
}

static bool attach_and_profile(struct collector *collector, struct attachment *attachment,
                               struct options *options, int signals) {
  struct attach_options how = {options->host.library, options->host.settings.items,
                               options->host.settings.count, collector->place.path,
                               options->collector.access.token};
  struct stop_request stop;
  if (!output_open_folder(options, &collector->folder, attachment->name, attachment->pid,
                          EARLIER_REFUSE) ||
      !collector_start(collector, &options->collector) ||
      !stop_request_watch(&stop, &collector->loop, signals))
    return false;
  collector->heap->command_pid = attachment->pid;
  bool succeeded = attach_start(attachment, &how);
  if (succeeded && attachment->connection >= 0)
    listener_invite(&collector->listener, attachment->connection);
  succeeded = succeeded && profile_attached(collector, &stop, attachment, options->attach_for);
  loop_close(&collector->loop, &stop.signals);
  return succeeded;
}

static int attach_main(struct options *options) {
  static struct attachment attachment;
  struct collector collector;
  read_pid("attach", options->operands[0]);
  output_remove_earlier(options);
  int signals = stop_signals_block();
  block_signals_for_tracing();
  if (!attach_open(&attachment, options->analysis.pid))
    return EXIT_TROUBLE;
  options_complete_outputs(options, attachment.name);
  if ((options->host.library = library_path()) == NULL ||
      !access_make_token(&options->collector.access) ||
      !collector_listen(&collector, &options->collector))
    return EXIT_TROUBLE;
  bool succeeded = attach_and_profile(&collector, &attachment, options, signals);
  collector_close(&collector);
  return succeeded ? 0 : EXIT_TROUBLE;
}

const struct command attach_command = {
    .name = "attach",
    .bit = FOR_ATTACH,
    .main = attach_main,
    .summary = "profile a process that is already running",
    .usage = "PID [options]",
    .about = "Profiles the process until the time is up, Ctrl-C, or its end, and then leaves it\n"
             "running as before. Blocks from before the attach are unknown. Needs the right to\n"
             "trace the process, as a debugger does, and x86-64.\n",
    .examples = "  heapprof attach 4242 --for 5m\n"
                "  sudo heapprof attach 4242 -o out --http 6060\n",
    .operands = 1,
    .needs = "a pid, as in: heapprof attach 4242",
};
