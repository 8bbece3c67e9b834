// Allocates before any library constructor has run, around failing symbol
// look-ups, and in exit handlers and destructors after main has returned.
// expect-live: keep_before_constructors 134217728
// expect-live: keep_in_destructor 134217728
// expect-live: freed_in_destructor 0
// expect-live: churn 0

#include <dlfcn.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_before_constructors)
DEFINE_KEEP(keep_in_destructor)
DEFINE_KEEP(freed_in_destructor)

static char *greeting;

static void before_constructors(void) {
  greeting = calloc(1, 16);
  CHECK(greeting != NULL);
  greeting[0] = 'h';
  CHECK(dlsym(RTLD_DEFAULT, "no_such_symbol") == NULL);
  keep_before_constructors();
  freed_in_destructor();
  CHECK(dlerror() != NULL);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const preinit)(void) = before_constructors;

static void exit_handler(void) {
  churn(1000);
}

__attribute__((destructor(101))) static void last_destructor(void) {
  free_blocks(freed_in_destructor_blocks);
  keep_in_destructor();
  free(greeting);
  puts("ok");
}

int main(void) {
  greeting = realloc(greeting, 1 << 20);
  CHECK(greeting != NULL && greeting[0] == 'h' && greeting[15] == 0);

  // A pending loader error survives allocation.
  CHECK(dlsym(RTLD_DEFAULT, "no_such_symbol") == NULL);
  churn(2000);
  CHECK(dlerror() != NULL);

  for (int i = 0; i < 40; i++)
    CHECK(atexit(exit_handler) == 0);
  return 0;
}
