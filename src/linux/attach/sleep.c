// The kernel does not tell how much of a timeout has passed. But the scheduler notes when a thread
// last ran, by a clock of that processor's own, which leaves out interrupts and stolen time.
#include "src/linux/attach/sleep.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/memory.h"

static char *read_about(pid_t thread, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task/%d/%s", thread, thread, name);
  return file_text(AT_FDCWD, path, 1 << 16);
}

bool sleep_read_call(pid_t thread, struct user_regs_struct *registers) {
  struct user_regs_struct *r = registers;
  char *text = read_about(thread, "syscall");
  *r = (struct user_regs_struct){0};
  bool found = text != NULL && sscanf(text, "%llu %llx %llx %llx %llx %llx %llx", &r->orig_rax,
                                      &r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9) == 7;
  free(text);
  return found;
}

struct schedule {
  uint64_t last_ran; // 0 if unknown
  long switches;
};

// Frees the text.
static struct schedule parse_schedule(char *text) {
  const char *ran = text == NULL ? NULL : strstr(text, "\nse.exec_start ");
  const char *count = text == NULL ? NULL : strstr(text, "\nnr_voluntary_switches ");
  unsigned long milliseconds, nanoseconds;
  struct schedule schedule = {0};
  if (ran != NULL && count != NULL && sscanf(count, "%*s : %ld", &schedule.switches) == 1 &&
      sscanf(ran, "%*s : %lu.%lu", &milliseconds, &nanoseconds) == 2)
    schedule.last_ran = milliseconds * MILLISECOND + nanoseconds;
  free(text);
  return schedule;
}

static long processor_of(pid_t thread) {
  enum { PROCESSOR_FIELD = 39 };
  char *text = read_about(thread, "stat");
  const char *field = text == NULL ? NULL : strrchr(text, ')');
  for (int number = 2; field != NULL && number < PROCESSOR_FIELD; number++)
    field = strchr(field + 1, ' ');
  long processor = field == NULL ? -1 : strtol(field, NULL, 10);
  free(text);
  return processor;
}

// A processor's clock had reached `own` by the time `ours`.
struct reading {
  uint64_t own, ours;
};

static struct reading read_clock_of(long processor) {
  struct reading reading = {0};
  cpu_set_t allowed, only;
  CPU_ZERO(&only);
  CPU_SET(processor, &only);
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      sched_setaffinity(0, sizeof only, &only) != 0)
    return reading;
  clock_read(CLOCK_THREAD_CPUTIME_ID); // brings the scheduler's note up to date
  reading.own = parse_schedule(file_text(AT_FDCWD, "/proc/thread-self/sched", 1 << 16)).last_ran;
  reading.ours = clock_now();
  sched_setaffinity(0, sizeof allowed, &allowed);
  return reading;
}

struct sleep sleep_measure(pid_t thread) {
  static struct reading readings[CPU_SETSIZE];
  long processor = processor_of(thread);
  struct schedule schedule = parse_schedule(read_about(thread, "sched"));
  if (schedule.last_ran == 0 || processor < 0 || processor >= CPU_SETSIZE ||
      processor_of(thread) != processor)
    return (struct sleep){0};
  struct reading *reading = &readings[processor];
  if (reading->own < schedule.last_ran)
    *reading = read_clock_of(processor);
  if (reading->own < schedule.last_ran)
    return (struct sleep){0};
  uint64_t slept = reading->own - schedule.last_ran;
  slept -= slept / 1024; // NTP may slow the clock of timeouts by half of that
  return (struct sleep){slept < reading->ours ? reading->ours - slept : 0, schedule.switches};
}

// The stop itself is one more.
bool sleep_lasted_until_stop(const struct sleep *sleep, pid_t thread) {
  return sleep->since != 0 &&
         parse_schedule(read_about(thread, "sched")).switches == sleep->switches + 1;
}
