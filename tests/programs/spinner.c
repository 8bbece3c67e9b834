// A library for Python's threads to call: they allocate for ever, and never take the GIL again.
#include <sched.h>
#include <stdlib.h>

static _Atomic int spinners;

void spin(void);
void await_spinners(int count);

void spin(void) {
  spinners++;
  for (;;) {
    void *volatile block = malloc(100000);
    free(block);
  }
}

void await_spinners(int count) {
  while (spinners < count)
    sched_yield();
}
