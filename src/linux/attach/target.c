#include "src/linux/attach/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "src/base/files.h"

char *thread_status(pid_t thread, const char *name) {
  char path[48], label[48];
  snprintf(path, sizeof path, "/proc/%d/status", thread);
  snprintf(label, sizeof label, "\n%s:\t", name);
  char *status = file_text(AT_FDCWD, path, 1 << 20);
  const char *value = status == NULL ? NULL : strstr(status, label);
  value = value == NULL ? "" : value + strlen(label);
  char *line = must_format("%.*s", (int)strcspn(value, "\n"), value);
  free(status);
  return line;
}

long thread_status_number(pid_t thread, const char *name) {
  char *line = thread_status(thread, name), *last = strrchr(line, '\t');
  long number = line[0] == '\0' ? -1 : strtol(last != NULL ? last : line, NULL, 10);
  free(line);
  return number;
}

char thread_state(pid_t thread) {
  char *line = thread_status(thread, "State"), state = line[0] != '\0' ? line[0] : 'X';
  free(line);
  return state;
}

static uint64_t signal_set(pid_t thread, const char *name) {
  char *line = thread_status(thread, name);
  uint64_t set = strtoull(line, NULL, 16);
  free(line);
  return set;
}

bool thread_has_signal_waiting(pid_t thread) {
  uint64_t pending = signal_set(thread, "SigPnd") | signal_set(thread, "ShdPnd");
  return pending != 0 && (pending & ~signal_set(thread, "SigBlk")) != 0;
}

bool thread_has_shadow_stack(pid_t thread) {
  char *features = thread_status(thread, "x86_Thread_features");
  bool has = strstr(features, "shstk") != NULL;
  free(features);
  return has;
}

thread_list target_threads(const struct target *target) {
  thread_list threads = {0};
  char path[48];
  snprintf(path, sizeof path, "/proc/%d/task", target->pid);
  DIR *folder = opendir(path);
  for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
    pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
    // Only the first thread stays behind as a zombie.
    if (thread > 0 && (thread != target->pid || strchr("ZX", thread_state(thread)) == NULL))
      ARRAY_ADD(threads, thread);
  }
  if (folder != NULL)
    closedir(folder);
  return threads;
}

bool target_fail(struct target *target, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (target->problem == NULL && vasprintf(&target->problem, format, arguments) < 0)
    abort();
  va_end(arguments);
  return false;
}

static long yama_scope(void) {
  char *text = file_text(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 64);
  long scope = text == NULL ? 0 : strtol(text, NULL, 10);
  free(text);
  return scope;
}

bool target_fail_access(struct target *target, int error) {
  if (error != EPERM && error != EACCES)
    return target_fail(target, "%s.\nCheck that it is still running.", strerror(error));
  long scope = yama_scope();
  if (scope >= 3)
    return target_fail(target, "Yama's kernel.yama.ptrace_scope is 3, which forbids all "
                               "attaching until the next boot.\n" START_IT_PROFILED);
  if (scope > 0 && geteuid() != 0)
    return target_fail(target,
                       "Yama's kernel.yama.ptrace_scope is %ld, so attaching needs "
                       "CAP_SYS_PTRACE.\nUse sudo, or: sysctl kernel.yama.ptrace_scope=0",
                       scope);
  return target_fail(target,
                     "the kernel does not let this user trace it.\nUse sudo. In a container, "
                     "add CAP_SYS_PTRACE, as with: docker run --cap-add SYS_PTRACE");
}

static bool check_threads(struct target *target, const thread_list *threads, bool may_be_stopped) {
  ARRAY_EACH(thread, *threads) {
    long tracer = thread_status_number(*thread, "TracerPid");
    if (tracer > 0)
      return target_fail(target, "it is being traced by pid %ld.\nDetach that debugger first.",
                         tracer);
  }
  if (!may_be_stopped && thread_state(threads->items[0]) == 'T')
    return target_fail(target, "it is stopped.\nContinue it first: kill -CONT %d", target->pid);
  return true;
}

static bool open_target(struct target *target, pid_t pid, bool may_be_stopped) {
  *target = (struct target){.pid = pid, .folder = -1, .memory = -1};
  long process = thread_status_number(pid, "Tgid");
  if (process > 0 && process != pid)
    return target_fail(target, "that is a thread of process %ld.\nGive that pid.", process);
  if (pid == getpid())
    return target_fail(target, "that is heapprof itself.\nGive another pid.");
  thread_list threads = target_threads(target);
  if (threads.count == 0)
    return target_fail(target, "no such process is running.\nFind its pid with ps.");
  bool good = check_threads(target, &threads, may_be_stopped);
  if (good) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d", threads.items[0]);
    target->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    target->memory = target->folder < 0 ? -1 : openat(target->folder, "mem", O_RDWR | O_CLOEXEC);
    good = target->memory >= 0 || target_fail_access(target, errno);
  }
  free(threads.items);
  return good;
}

bool target_open(struct target *target, pid_t pid) {
  return open_target(target, pid, false);
}

bool target_open_even_if_stopped(struct target *target, pid_t pid) {
  return open_target(target, pid, true);
}

void target_close(struct target *target) {
  descriptor_close(&target->folder);
  descriptor_close(&target->memory);
  free(target->problem);
  target->problem = NULL;
}

bool target_read(const struct target *target, uint64_t address, void *data, size_t size) {
  return pread(target->memory, data, size, (off_t)address) == (ssize_t)size;
}

bool target_write(const struct target *target, uint64_t address, const void *data, size_t size) {
  return pwrite(target->memory, data, size, (off_t)address) == (ssize_t)size;
}
