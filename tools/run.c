// heapprof run: profiles a command and its descendants, with a collector of its own.
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/common/quantity.h"
#include "src/common/setting_values.h"
#include "tools/child.h"
#include "tools/collector_flags.h"
#include "tools/ending.h"
#include "tools/host_environment.h"
#include "tools/library_path.h"
#include "tools/target.h"

// An orphan that has not connected in this time is not a profiled one.
#define ORPHAN_WAIT (500 * MILLISECOND)
#define WAIT_AFTER_SIGTERM SECOND
#define WAIT_WORTH_MENTIONING (200 * MILLISECOND)
#define UNEXPLAINED_WAIT (2 * SECOND)

static const char help[] =
    "usage: heapprof run [options] -- COMMAND [ARGUMENT...]\n\n"
    "Profiles COMMAND and its descendants, and exits with its status. DIR then holds\n"
    "exit.pb.gz (what each process held at its end) and peak.pb.gz (the highest total).\n\n"
    "  -i, --interval SIZE        mean bytes between samples (512k); 1 records every block\n"
    "      --bitset hashed|exact  exact suits huge heaps and small intervals\n"
    "      --unwind hybrid|fp|libunwind\n"
    "                             how stacks are walked (hybrid)\n"
    "      --transport socket|shm shm suits programs under a seccomp filter\n"
    "      --seed N               make the sampling repeatable\n"
    "      --jit                  have node, Java, .NET and Python name their generated code\n" //
    COLLECTOR_HELP "\nExamples:\n"
    "  heapprof run -- redis-server --port 7000\n"
    "  heapprof run -i 4k -o out -- make -j8\n"
    "  PYTHONMALLOC=malloc heapprof run -- python3 job.py\n";

enum { FLAG_BITSET = FIRST_OWN_FLAG, FLAG_UNWIND, FLAG_TRANSPORT, FLAG_SEED, FLAG_JIT };

static const char *checked_interval(const char *text) {
  uint64_t interval = size_argument("--interval", text);
  if (interval == 0 || interval > WIRE_MAX_INTERVAL)
    usage_error("--interval: \"%s\" is not a size from 1 to 1T.", text);
  return text;
}

static const char *checked_seed(const char *text) {
  uint64_t seed;
  if (!parse_count(text, &seed))
    usage_error("--seed: \"%s\" is not a whole number.", text);
  return text;
}

static const char *checked_choice(const char *option, const char *text,
                                  const char *const *choices) {
  return choices[choice_argument(option, text, choices)];
}

static char **read_arguments(int argc, char **argv, struct collector_flags *flags,
                             struct host_environment *host) {
  static const struct option options[] = {
      COLLECTOR_OPTIONS,
      {"interval", required_argument, NULL, 'i'},
      {"bitset", required_argument, NULL, FLAG_BITSET},
      {"unwind", required_argument, NULL, FLAG_UNWIND},
      {"transport", required_argument, NULL, FLAG_TRANSPORT},
      {"seed", required_argument, NULL, FLAG_SEED},
      {"jit", no_argument, NULL, FLAG_JIT},
      {0},
  };
  for (int flag; (flag = next_option(argc, argv, "+:i:" COLLECTOR_LETTERS, options, help)) >= 0;) {
    if (flag == 'i')
      host->interval = checked_interval(optarg);
    else if (flag == FLAG_BITSET)
      host->bitset = checked_choice("--bitset", optarg, BITSET_CHOICES);
    else if (flag == FLAG_UNWIND)
      host->unwind = checked_choice("--unwind", optarg, UNWIND_CHOICES);
    else if (flag == FLAG_TRANSPORT)
      host->transport = checked_choice("--transport", optarg, TRANSPORT_CHOICES);
    else if (flag == FLAG_SEED)
      host->seed = checked_seed(optarg);
    else if (flag == FLAG_JIT)
      host->jit = true;
    else
      collector_flags_take(flags, flag, optarg);
  }
  if (optind == argc)
    usage_error("run needs a command to profile, as in: heapprof run -- ./server");
  outlet_flags_complete(&flags->outlets, &flags->options.outputs, basename(argv[optind]));
  return argv + optind;
}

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
  unprofiled_scan_start(&collector->scan, collector->heap, child->pid);
  int error = child_release(child, collector);
  if (error != 0)
    return target_explain_failure(command, error);
  while (!child->has_ended)
    collector_round(collector);
  int status = child->wait_status;
  char *headline = describe_ending(basename(command), status, clock_now() - start);
  wait_for_descendants(collector, child, basename(command));
  bool saved = finish_and_summarize(collector, headline, !has_jit_names);
  free(headline);
  if (WIFSIGNALED(status))
    return 128 + WTERMSIG(status);
  return WEXITSTATUS(status) == 0 && !saved ? EXIT_TROUBLE : WEXITSTATUS(status);
}

static int run_with_library(char **command, struct collector_flags *flags,
                            struct host_environment *host) {
  struct collector collector;
  struct child child;
  if (!access_make_token(&flags->options.access)) {
    say("cannot get random bytes: %s.\nAllow the getrandom system call.", strerror(errno));
    return EXIT_TROUBLE;
  }
  if (!collector_listen(&collector, &flags->options))
    return EXIT_TROUBLE;
  host->socket = collector.place.path;
  host->token = flags->options.access.token;
  int status = EXIT_TROUBLE;
  // The fork comes before any thread, raised limit or changed signal of ours can be inherited.
  if (child_fork(&child, command, host_environment_apply, host)) {
    if (collector_flags_open_folder(flags, &collector.folder, basename(command[0]), child.pid,
                                    EARLIER_REFUSE) &&
        collector_start(&collector, &flags->options))
      status = profile_child(&collector, &child, command[0], host->jit);
    else
      child_cancel(&child);
  }
  collector_close(&collector);
  return status;
}

int run_main(int argc, char **argv) {
  struct collector_flags flags = DEFAULT_COLLECTOR_FLAGS;
  struct host_environment host = {0};
  char **command = read_arguments(argc, argv, &flags, &host);
  int status = target_check(command[0]);
  char *library = status == 0 ? library_path() : NULL;
  host.library = library;
  if (status == 0)
    status = library == NULL ? EXIT_TROUBLE : run_with_library(command, &flags, &host);
  free(library);
  collector_flags_free(&flags);
  return status;
}
