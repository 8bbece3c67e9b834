// Allocates again and again through paths that are easy to mistake for each other: the call of
// malloc and the stack pointer at that call are the same. Its arguments are builds of
// named_plugin.c, which it loads in turn.
#include <alloca.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

enum { ROUNDS = 100, PADDING = 512 };

static void *volatile kept;

FRAME static void keep(size_t size) {
  kept = malloc(size);
  NO_TAIL_CALL();
}

#define DEFINE_PATH(name)                                                                          \
  FRAME static void name(void (*next)(size_t), size_t size) {                                      \
    next(size);                                                                                    \
    NO_TAIL_CALL();                                                                                \
  }
DEFINE_PATH(through_left)
DEFINE_PATH(through_right)
DEFINE_PATH(in_deep_frame)
DEFINE_PATH(in_shallow_frame)

// Each path leaves its return addresses in the other's unused padding, so that only the frame
// pointers tell the two apart.
static size_t inner_padding;

FRAME static void pad_inner(size_t size) {
  kept = alloca(inner_padding);
  keep(size);
  NO_TAIL_CALL();
}

FRAME static void pad_outer(void (*path)(void (*)(size_t), size_t), size_t padding, size_t size) {
  kept = alloca(padding);
  inner_padding = PADDING - padding;
  path(pad_inner, size);
  NO_TAIL_CALL();
}

static void *run_named(void *name) {
  prctl(PR_SET_NAME, name);
  for (int round = 0; round < ROUNDS; round++)
    keep(strlen(name));
  return NULL;
}

// More short-lived stacks than the library keeps, so that it gives their ids to others.
FRAME static void branch(int levels) {
  if (levels == 0) {
    for (int round = 0; round < 10; round++)
      free(kept = malloc(1));
    return;
  }
  branch(levels - 1);
  branch(levels - 1);
  NO_TAIL_CALL();
}

FRAME static void call_plugin(const char *path) {
  void *plugin = dlopen(path, RTLD_NOW);
  void (*const *allocate)(size_t) = plugin == NULL ? NULL : dlsym(plugin, "plugin_allocate");
  if (allocate == NULL)
    errx(1, "%s", dlerror());
  printf("%p\n", (void *)*allocate);
  for (int round = 0; round < ROUNDS; round++)
    (*allocate)(7);
  dlclose(plugin);
}

int main(int argc, char **argv) {
  for (volatile int round = 0; round < 2 * ROUNDS; round++) {
    through_left(keep, 1);
    through_right(keep, 2);
    if (round == ROUNDS)
      branch(17);
  }
  for (volatile int round = 0; round < ROUNDS; round++) {
    pad_outer(in_shallow_frame, PADDING / 4, 3);
    pad_outer(in_deep_frame, PADDING / 4 * 3, 4);
  }
  // The second thread is given the stack of the first.
  for (char **name = (char *[]){"first", "second", NULL}; *name != NULL; name++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_named, *name) != 0 || pthread_join(thread, NULL) != 0)
      errx(1, "cannot run a thread");
  }
  for (int i = 1; i < argc; i++)
    call_plugin(argv[i]);
}
