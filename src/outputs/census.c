#include "src/outputs/census.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/files.h"

#define SHORTEST_PAUSE (200 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND)

// However many threads there are, counting takes at most this part of a core.
enum { PAUSE_PER_COST = 500 };
enum { MOST_DESCENDANTS = 65536, LARGEST_FILE = 1 << 20, FLAG_FORKED_WITHOUT_EXEC = 0x40 };

static bool has_pid(const pid_list *list, pid_t pid) {
  ARRAY_EACH(item, *list)
    if (*item == pid)
      return true;
  return false;
}

static void add_children(pid_list *list, pid_t parent, const pid_list *except) {
  char path[sizeof((struct dirent *)NULL)->d_name + sizeof "/children"];
  snprintf(path, sizeof path, "/proc/%d/task", parent);
  DIR *threads = opendir(path);
  if (threads == NULL)
    return;
  for (const struct dirent *thread; (thread = readdir(threads)) != NULL;) {
    snprintf(path, sizeof path, "%s/children", thread->d_name);
    char *text = thread->d_name[0] == '.' ? NULL : file_text(dirfd(threads), path, LARGEST_FILE);
    pid_t child;
    for (char *rest = text; rest != NULL && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
      if (!has_pid(except, child))
        ARRAY_ADD(*list, child);
    free(text);
  }
  closedir(threads);
}

// A child that has only forked is its parent's to report.
static bool runs_own_program(struct absentee *process) {
  char path[32], state = 0;
  unsigned flags = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", process->pid);
  char *text = file_text(AT_FDCWD, path, LARGEST_FILE);
  const char *start = text == NULL ? NULL : strchr(text, '(');
  const char *end = start == NULL ? NULL : strrchr(start, ')');
  bool is_read = end != NULL && sscanf(end, ") %c %*d %*d %*d %*d %*d %u", &state, &flags) == 2;
  if (is_read)
    snprintf(process->name, sizeof process->name, "%.*s", (int)(end - start - 1), start + 1);
  free(text);
  return is_read && state != 'Z' && !(flags & FLAG_FORKED_WITHOUT_EXEC);
}

static void count(struct job *job) {
  struct census *census = OWNER_OF(job, struct census, job);
  uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
  pid_list tree = {0};
  add_children(&tree, getpid(), &census->outsiders);
  census->found.count = 0;
  for (size_t i = 0; i < tree.count && i < MOST_DESCENDANTS; i++) {
    struct absentee process = {.pid = tree.items[i]};
    if (runs_own_program(&process))
      ARRAY_ADD(census->found, process);
    add_children(&tree, process.pid, &census->outsiders);
  }
  free(tree.items);
  census->cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void compare(struct job *job) {
  struct census *census = OWNER_OF(job, struct census, job);
  pid_list unknown = {0};
  ARRAY_EACH(process, census->found) {
    if (heap_find_pid(census->heap, process->pid) != NULL)
      continue;
    ARRAY_ADD(unknown, process->pid);
    if (has_pid(&census->suspects, process->pid))
      heap_note_absentee(census->heap, process);
  }
  free(census->suspects.items);
  census->suspects = unknown;
  uint64_t now = clock_now(), pause = min_u64((now - census->heap->start_time) / 8, LONGEST_PAUSE);
  census->due = now + max_u64(max_u64(pause, SHORTEST_PAUSE), census->cost * PAUSE_PER_COST);
  census->is_under_way = false;
}

void census_start(struct census *census, struct heap *heap, pid_t command) {
  char self[16] = "";
  if (readlink("/proc/self", self, sizeof self - 1) < 0 || strtol(self, NULL, 10) != getpid())
    return; // this /proc is of another pid namespace
  *census = (struct census){.job = {.run = count, .done = compare}, .heap = heap};
  add_children(&census->outsiders, getpid(), &(pid_list){.items = &command, .count = 1});
}

void census_tick(struct census *census, struct worker *worker) {
  if (census->heap == NULL || census->is_under_way || clock_now() < census->due)
    return;
  census->is_under_way = true;
  worker_submit(worker, &census->job);
}

void census_close(struct census *census) {
  free(census->outsiders.items);
  free(census->found.items);
  free(census->suspects.items);
}
