// Keeps one block under each of 2^LEVELS stacks, and a large one under `large`. Ends without
// freeing. After each 1,024 blocks it writes a line and waits for a byte, or the end, of its input.
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;

static void descend(int levels);

#define DEFINE_BRANCH(name, number)                                                                \
  __attribute__((noinline)) static void name(int levels) {                                         \
    descend(levels - 1);                                                                           \
    kept = (void *)(number);                                                                       \
  }
DEFINE_BRANCH(left, 1)
DEFINE_BRANCH(right, 2)

__attribute__((noinline)) static void descend(int levels) {
  if (levels == 0) {
    static int count;
    kept = malloc(100);
    if (++count % 1024 == 0 && (write(1, "\n", 1) < 0 || read(0, &(char){0}, 1) < 0))
      exit(1);
    return;
  }
  left(levels);
  right(levels);
  kept = NULL;
}

__attribute__((noinline)) static void large(void) {
  kept = malloc(1 << 20);
}

// The second argument adds that many frames to every stack.
__attribute__((noinline)) static void pad(int frames, int levels) {
  if (frames > 0)
    pad(frames - 1, levels);
  else
    descend(levels);
  kept = NULL;
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  pad(atoi(argv[2]), atoi(argv[1]));
  large();
  return 0;
}
