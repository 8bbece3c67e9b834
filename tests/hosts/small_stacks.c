// Allocates from threads with the smallest stack the system allows, first with
// all of it free and then with only 4 KiB of it left.
// build: -Wl,-z,now
// expect-live: keep_near_stack_end 134217728
// expect-live: churn 0

#include <alloca.h>
#include <limits.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_near_stack_end)

enum { HEADROOM = 4096 };

static void *shallow(void *arg) {
  churn(2000);
  return arg;
}

static void *deep(void *stack_bottom) {
  size_t left = (char *)__builtin_frame_address(0) - (char *)stack_bottom;
  CHECK(left > HEADROOM);
  char *volatile filler = alloca(left - HEADROOM);
  filler[0] = 1;
  churn(2000);
  keep_near_stack_end();
  CHECK(filler[0] == 1);
  return NULL;
}

static void run(pthread_attr_t *attr, void *(*body)(void *), void *arg) {
  pthread_t thread;
  CHECK(pthread_create(&thread, attr, body, arg) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

int main(void) {
  size_t size = PTHREAD_STACK_MIN;
  pthread_attr_t attr;
  CHECK(pthread_attr_init(&attr) == 0);
  CHECK(pthread_attr_setstacksize(&attr, size) == 0);
  run(&attr, shallow, NULL);

  void *stack = guarded_stack(size);
  CHECK(pthread_attr_setstack(&attr, stack, size) == 0);
  run(&attr, deep, stack);
  puts("ok");
  return 0;
}
