#include "src/preload/os/startup.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "src/preload/os/libc.h"

// musl keeps no record of it, but its `environ` still points there when the library starts.
static uintptr_t find_stack_by_environment(void) {
  const uintptr_t *word = (const uintptr_t *)environ;
  uintptr_t lowest = (uintptr_t)__builtin_frame_address(0);
  if ((uintptr_t)word <= lowest || (uintptr_t)word > getauxval(AT_RANDOM))
    return 0;
  word -= 2;
  for (size_t count = 0; (uintptr_t)word > lowest; word--, count++)
    if (*word == count)
      return (uintptr_t)word;
  return 0;
}

uintptr_t startup_stack(void) {
  static _Atomic uintptr_t found; // guards no other data, so it needs no ordering
  if (&__libc_stack_end != NULL)
    return (uintptr_t)__libc_stack_end;
  if (found == 0)
    found = find_stack_by_environment();
  return found;
}

// The program's argc, followed by the arguments, NULL, the environment and NULL. Run as
// `ld.so PROGRAM`, glibc before 2.36 writes that over the last of the loader's own arguments.
static const size_t *find_count(void) {
  static const size_t nothing[3];
  const size_t *words = startup_stack() != 0 ? (const size_t *)startup_stack() : nothing;
  for (size_t skipped = 1; skipped < words[0]; skipped++)
    if (words[skipped] == words[0] - skipped)
      return words + skipped;
  return words;
}

const char *startup_variable(const char *name) {
  if (getauxval(AT_SECURE))
    return NULL;
  size_t length = strlen(name);
  char *const *entry = environ != NULL ? environ : (char *const *)find_count() + *find_count() + 2;
  for (; *entry != NULL; entry++)
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
      return (*entry)[length + 1] == '\0' ? NULL : *entry + length + 1;
  return NULL;
}

void startup_command(char *text, size_t size) {
  size_t length = 0;
  const size_t *count = find_count();
  char *const *arguments = (char *const *)count + 1;
  for (size_t i = 0; i < *count && arguments[i] != NULL; i++) {
    if (i > 0 && length + 1 < size)
      text[length++] = ' ';
    for (const char *c = arguments[i]; *c != '\0' && length + 1 < size; c++)
      text[length++] = *c;
  }
  text[length] = '\0';
}
