// The exec family. From outside, an exec of a short program that is not profiled looks just like
// _exit, and the heap that it replaced would be reported as leaked. libc calls its own execve
// directly, so every variant needs a hook.
#include <alloca.h>
#include <stdarg.h>
#include <unistd.h>

#include "alloc_hooks/hook.h"

// The definition is sought on each call, since a vfork child may store nothing.
#define FORWARD(name, ...)                                                                         \
  __typeof__(name) *forward = next_definition(#name);                                              \
  tracker_note_exec(true);                                                                         \
  int result = forward(__VA_ARGS__);                                                               \
  tracker_note_exec(false);                                                                        \
  return result

EXPORT int execve(const char *path, char *const arguments[], char *const variables[]) {
  FORWARD(execve, path, arguments, variables);
}

EXPORT int execveat(int folder, const char *path, char *const arguments[], char *const variables[],
                    int flags) {
  FORWARD(execveat, folder, path, arguments, variables, flags);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const variables[]) {
  FORWARD(fexecve, fd, arguments, variables);
}

EXPORT int execv(const char *path, char *const arguments[]) {
  FORWARD(execv, path, arguments);
}

EXPORT int execvp(const char *name, char *const arguments[]) {
  FORWARD(execvp, name, arguments);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const variables[]) {
  FORWARD(execvpe, name, arguments, variables);
}

enum list_form { BY_PATH, BY_SEARCH, WITH_VARIABLES };

static int exec_list(enum list_form form, const char *name, const char *first, va_list rest) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 0;
  for (const char *word = first; word != NULL; word = va_arg(counting, char *))
    count++;
  va_end(counting);

  char **arguments = alloca((count + 1) * sizeof *arguments);
  arguments[0] = (char *)first;
  for (size_t i = 1; i <= count; i++)
    arguments[i] = va_arg(rest, char *);
  if (form == WITH_VARIABLES) {
    FORWARD(execve, name, arguments, va_arg(rest, char **));
  }
  if (form == BY_SEARCH) {
    FORWARD(execvp, name, arguments);
  }
  FORWARD(execv, name, arguments);
}

#define DEFINE_LIST_FORM(function, form)                                                           \
  EXPORT int function(const char *name, const char *first, ...) {                                  \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    int result = exec_list(form, name, first, rest);                                               \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }

DEFINE_LIST_FORM(execl, BY_PATH)
DEFINE_LIST_FORM(execlp, BY_SEARCH)
DEFINE_LIST_FORM(execle, WITH_VARIABLES)
