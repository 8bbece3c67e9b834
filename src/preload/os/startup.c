#include "src/preload/os/startup.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

// The loader's record of the initial stack: argc, the arguments, NULL, the environment, NULL.
extern void *__libc_stack_end;

static size_t argument_count(void) {
  return *(const size_t *)__libc_stack_end;
}

static char **arguments(void) {
  return (char **)__libc_stack_end + 1;
}

const char *startup_variable(const char *name) {
  if (getauxval(AT_SECURE))
    return NULL;
  size_t length = strlen(name);
  char **entry = environ != NULL ? environ : arguments() + argument_count() + 1;
  for (; *entry != NULL; entry++)
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
      return (*entry)[length + 1] == '\0' ? NULL : *entry + length + 1;
  return NULL;
}

void startup_command(char *text, size_t size) {
  size_t length = 0;
  for (size_t i = 0; i < argument_count() && arguments()[i] != NULL; i++) {
    if (i > 0 && length + 1 < size)
      text[length++] = ' ';
    for (const char *c = arguments()[i]; *c != '\0' && length + 1 < size; c++)
      text[length++] = *c;
  }
  text[length] = '\0';
}
