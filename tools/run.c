// heapprof run: profiles a command and its descendants, with a collector of its own.
#include <string.h>
#include <sys/wait.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "tools/child.h"
#include "tools/command.h"
#include "tools/ending.h"
#include "tools/host_environment.h"
#include "tools/library_path.h"
#include "tools/output.h"
#include "tools/target.h"

// An orphan that has not connected in this time is not a profiled one.
#define ORPHAN_WAIT (500 * MILLISECOND)
#define WAIT_AFTER_SIGTERM SECOND
#define WAIT_WORTH_MENTIONING (200 * MILLISECOND)
#define UNEXPLAINED_WAIT (2 * SECOND)

static void mention_waiting(const struct collector *collector, const char *name) {
  size_t count = collector->hosts.hosts.count;
  if (count == 0) {
    say("%s has ended, but a descendant that is not being followed may still be running.\n"
        "Waiting for it; Ctrl-C writes the profiles now.",
        name);
    return;
  }
  const struct process *first = collector->hosts.hosts.items[0]->process;
  say("%s has ended, but %zu profiled %s still running (%s, pid %d).\n"
      "Waiting for %s; Ctrl-C writes the profiles now.",
      name, count, count == 1 ? "descendant is" : "descendants are", first->name, first->pid,
      count == 1 ? "it" : "them");
}

static void wait_for_descendants(struct collector *collector, const struct child *child,
                                 const char *name) {
  uint64_t start = clock_now(), last_busy = start, last_host = start;
  bool mentioned = false;
  while (!child->stop_waiting) {
    uint64_t now = clock_now();
    if (collector_is_busy(collector))
      last_busy = now;
    else if (!child->has_orphans || now > last_busy + ORPHAN_WAIT)
      return;
    if (child->terminated && now > start + WAIT_AFTER_SIGTERM)
      return;
    if (collector->hosts.hosts.count > 0)
      last_host = now;
    // An exec or an orphan explains a short wait with no host.
    bool has_news = now == last_host || now > last_host + UNEXPLAINED_WAIT;
    if (!mentioned && !child->terminated && now > start + WAIT_WORTH_MENTIONING && has_news) {
      mention_waiting(collector, name);
      mentioned = true;
    }
    collector_round(collector);
  }
}

static char *describe_ending(const char *name, int status, uint64_t duration) {
  if (WIFEXITED(status))
    return must_format("%s exited with status %d after %s.", name, WEXITSTATUS(status),
                       format_duration(duration).text);
  const char *signal_name = sigabbrev_np(WTERMSIG(status));
  return must_format("%s was killed by signal %d (SIG%s) after %s.", name, WTERMSIG(status),
                     signal_name != NULL ? signal_name : "RT", format_duration(duration).text);
}

static int profile_child(struct collector *collector, struct child *child, const char *command,
                         bool has_jit_names) {
  uint64_t start = clock_now();
  collector->heap->command_pid = child->pid;
  unprofiled_scan_start(&collector->scan, collector->heap, child->pid);
  int error = child_release(child, collector);
  if (error != 0)
    return target_explain_failure(command, error);
  while (!child->has_ended)
    collector_round(collector);
  int status = child->wait_status;
  char *headline = describe_ending(basename(command), status, clock_now() - start);
  wait_for_descendants(collector, child, basename(command));
  collector->awaits_downloads = !child->terminated && !child->stop_waiting;
  bool saved = finish_and_summarize(collector, headline, !has_jit_names);
  free(headline);
  if (WIFSIGNALED(status))
    return 128 + WTERMSIG(status);
  return WEXITSTATUS(status) == 0 && !saved ? EXIT_TROUBLE : WEXITSTATUS(status);
}

static int run_with_library(char **command, struct options *options) {
  struct host_environment *host = &options->host;
  struct collector collector;
  struct child child;
  if (!access_make_token(&options->collector.access))
    return EXIT_TROUBLE;
  if (!collector_listen(&collector, &options->collector))
    return EXIT_TROUBLE;
  host->socket = collector.place.path;
  host->token = options->collector.access.token;
  int status = EXIT_TROUBLE;
  // The fork comes before any thread, raised limit or changed signal of ours can be inherited.
  if (child_fork(&child, command, host_environment_apply, host)) {
    if (output_open_folder(options, &collector.folder, basename(command[0]), child.pid,
                           EARLIER_REFUSE) &&
        collector_start(&collector, &options->collector))
      status = profile_child(&collector, &child, command[0], host->jit);
    else
      child_cancel(&child);
  }
  collector_close(&collector);
  return status;
}

static int run_main(struct options *options) {
  char **command = options->operands;
  options_complete_outputs(options, basename(command[0]));
  output_remove_earlier(options);
  int status = target_check(command[0]);
  if (status != 0)
    return status;
  options->host.library = library_to_preload();
  return options->host.library == NULL ? EXIT_TROUBLE : run_with_library(command, options);
}

const struct command run_command = {
    .name = "run",
    .bit = FOR_RUN,
    .main = run_main,
    .summary = "profile a command and its descendants",
    .usage = "[options] -- COMMAND [ARGUMENT...]",
    .about = "Profiles COMMAND and its descendants, and exits with its status. DIR then holds\n"
             "exit.pb.gz (what each process held at its end) and peak.pb.gz (the highest total).\n",
    .examples = "  heapprof run -- redis-server --port 7000\n"
                "  heapprof run -i 4k -o out -- make -j8\n"
                "  heapprof run -- python3 job.py\n",
    .operands = 1,
    .needs = "a command to profile, as in: heapprof run -- ./server",
    .runs_program = true,
};
