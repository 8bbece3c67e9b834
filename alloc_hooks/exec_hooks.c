// The exec family. From outside, an exec of a short program that is not profiled looks just like
// _exit, and the heap that it replaced would be reported as leaked.
//
// These are not exported, so that the library changes as few bindings as it can.
// The executable's own calls are redirected; for any others, the collector's watch has to do.
#include "alloc_hooks/exec_hooks.h"

#include <alloca.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "alloc_hooks/hook.h"
#include "src/preload/os/import_slot.h"
#include "src/preload/os/loaded_elf.h"

static const char *after(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// Linux takes NULL for either list.
static enum wire_exec kind_of_exec(char *const arguments[], char *const variables[]) {
  enum wire_exec kind = WIRE_EXEC_PROGRAM;
  for (; variables != NULL && *variables != NULL; variables++) {
    const char *socket = after(*variables, "HEAPPROF_SOCKET=");
    if (after(*variables, "LD_TRACE_LOADED_OBJECTS=") != NULL)
      return WIRE_EXEC_LISTING;
    if (socket != NULL && *socket != '\0' && strcmp(socket, tracker_socket()) != 0)
      kind = WIRE_EXEC_ELSEWHERE;
  }
  bool is_loader = arguments != NULL && arguments[0] != NULL && arguments[1] != NULL &&
                   strstr(arguments[0], "/ld-") != NULL && strstr(arguments[0], ".so") != NULL;
  return is_loader && (!strcmp(arguments[1], "--verify") || !strcmp(arguments[1], "--list") ||
                       !strcmp(arguments[1], "--version"))
             ? WIRE_EXEC_LISTING
             : kind;
}

// The definition is sought on each call, since a vfork child may store nothing.
#define FORWARD(name, variables, ...)                                                              \
  __typeof__(name) *forward = first_definition(#name);                                             \
  tracker_note_exec(kind_of_exec(arguments, variables));                                           \
  int result = forward(__VA_ARGS__);                                                               \
  tracker_note_exec(WIRE_EXEC_NONE);                                                               \
  return result

static int noting_execve(const char *path, char *const arguments[], char *const variables[]) {
  FORWARD(execve, variables, path, arguments, variables);
}

static int noting_execveat(int folder, const char *path, char *const arguments[],
                           char *const variables[], int flags) {
  FORWARD(execveat, variables, folder, path, arguments, variables, flags);
}

static int noting_fexecve(int fd, char *const arguments[], char *const variables[]) {
  FORWARD(fexecve, variables, fd, arguments, variables);
}

static int noting_execv(const char *path, char *const arguments[]) {
  FORWARD(execv, environ, path, arguments);
}

static int noting_execvp(const char *name, char *const arguments[]) {
  FORWARD(execvp, environ, name, arguments);
}

static int noting_execvpe(const char *name, char *const arguments[], char *const variables[]) {
  FORWARD(execvpe, variables, name, arguments, variables);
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
    char **variables = va_arg(rest, char **);
    FORWARD(execve, variables, name, arguments, variables);
  }
  if (form == BY_SEARCH) {
    FORWARD(execvp, environ, name, arguments);
  }
  FORWARD(execv, environ, name, arguments);
}

#define DEFINE_LIST_FORM(function, form)                                                           \
  static int noting_##function(const char *name, const char *first, ...) {                         \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    int result = exec_list(form, name, first, rest);                                               \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }

DEFINE_LIST_FORM(execl, BY_PATH)
DEFINE_LIST_FORM(execlp, BY_SEARCH)
DEFINE_LIST_FORM(execle, WITH_VARIABLES)

#define HOOK(name)                                                                                 \
  { #name, noting_##name }

static void redirect(const struct imported_call *call, __attribute__((unused)) void *context) {
  static const struct {
    const char *name;
    void *function;
  } hooks[] = {HOOK(execl),    HOOK(execle), HOOK(execlp),  HOOK(execv),  HOOK(execve),
               HOOK(execveat), HOOK(execvp), HOOK(execvpe), HOOK(fexecve)};
  bool may_match = call->name[0] == 'e' || call->name[0] == 'f';
  for (size_t i = 0; may_match && i < COUNT_OF(hooks); i++) {
    void *function = hooks[i].function;
    if (strcmp(call->name, hooks[i].name) == 0)
      import_slot_exchange(call->slot, &function);
  }
}

void exec_hooks_install(void) {
  loaded_elf_each_call(loaded_elf_first(), redirect, NULL);
}
