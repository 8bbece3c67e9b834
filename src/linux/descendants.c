#include "src/linux/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/base/files.h"

enum { MOST_DESCENDANTS = 65536, LARGEST_FILE = 1 << 20, FLAG_FORKED_WITHOUT_EXEC = 0x40 };

bool pid_list_has(const pid_list *list, pid_t pid) {
  ARRAY_EACH(item, *list)
    if (*item == pid)
      return true;
  return false;
}

bool proc_has_our_pids(void) {
  char self[16] = "";
  return readlink("/proc/self", self, sizeof self - 1) >= 0 && strtol(self, NULL, 10) == getpid();
}

void children_find(pid_list *list, pid_t parent, const pid_list *except) {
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
      if (!pid_list_has(except, child))
        ARRAY_ADD(*list, child);
    free(text);
  }
  closedir(threads);
}

// A child that has not called exec is skipped: its parent's library reports on it.
static bool runs_own_program(struct running_program *process) {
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

void descendants_find(program_list *found, const pid_list *except) {
  pid_list tree = {0};
  children_find(&tree, getpid(), except);
  found->count = 0;
  for (size_t i = 0; i < tree.count && i < MOST_DESCENDANTS; i++) {
    struct running_program process = {.pid = tree.items[i]};
    if (runs_own_program(&process))
      ARRAY_ADD(*found, process);
    children_find(&tree, process.pid, except);
  }
  free(tree.items);
}
