// Holds a block from each of 4^DEPTH distinct stacks. usage: call_tree DEPTH [SECONDS]
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;
static volatile int calls;

static void descend(int depth, unsigned path);

// The work after the call keeps the frame, and keeps the four functions apart.
#define BRANCH(name, number)                                                                       \
  __attribute__((noinline)) static void name(int depth, unsigned path) {                           \
    descend(depth, path);                                                                          \
    calls += (number);                                                                             \
  }

BRANCH(parse, 1)
BRANCH(plan, 2)
BRANCH(execute, 3)
BRANCH(render, 4)

static void descend(int depth, unsigned path) {
  static void (*const branches[])(int, unsigned) = {parse, plan, execute, render};
  if (depth == 0)
    kept = malloc(16 << __builtin_popcount(path) / 2);
  for (unsigned i = 0; depth > 0 && i < 4; i++)
    branches[i](depth - 1, path * 4 + i);
}

int main(int argc, char **argv) {
  if (argc < 2)
    return 2;
  descend(atoi(argv[1]), 0);
  sleep(argc > 2 ? atoi(argv[2]) : 0);
  return 0;
}
