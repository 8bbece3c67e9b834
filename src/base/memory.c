#include "src/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void out_of_memory(void) {
  fputs("heapprof: out of memory.\n"
        "          Raise its limit, or sample less often with a larger --interval.\n",
        stderr);
  _exit(2);
}

static void *checked(void *memory) {
  if (memory == NULL)
    out_of_memory();
  return memory;
}

void *must_alloc(size_t count, size_t size) {
  return checked(calloc(max_u64(count, 1), max_u64(size, 1)));
}

void *must_resize(void *memory, size_t count, size_t size) {
  return checked(reallocarray(memory, max_u64(count, 1), max_u64(size, 1)));
}

void *must_copy(const void *memory, size_t size) {
  void *copy = must_resize(NULL, size, 1);
  return size == 0 ? copy : memcpy(copy, memory, size);
}

char *must_copy_text(const char *text) {
  return checked(strdup(text));
}

char *must_format(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return checked(length < 0 ? NULL : text);
}

FILE *must_open_text(char **text, size_t *size) {
  return checked(open_memstream(text, size));
}

void must_close_text(FILE *stream) {
  bool has_failed = ferror(stream);
  if (fclose(stream) != 0 || has_failed)
    out_of_memory();
}

void *array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size) {
  if (items != NULL && wanted <= *capacity)
    return items;
  *capacity = max_u64(max_u64(wanted, 4), *capacity * 2);
  return must_resize(items, *capacity, item_size);
}
