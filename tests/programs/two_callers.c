// One call site with two callers: one fills a large table at the start, and the other then leaks
// for two seconds. With an argument, the program first turns into a daemon.
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static void

static void *volatile kept;

APART new_record(void) {
  kept = malloc(4096);
}

APART load_table(void) {
  for (int i = 0; i < 4000; i++)
    new_record();
}

APART handle_request(void) {
  new_record();
  usleep(2000);
}

int main(int argc, char **argv) {
  (void)argv;
  if (argc > 1 && daemon(1, 1) != 0)
    return 1;
  load_table();
  for (int i = 0; i < 1000; i++)
    handle_request();
  return 0;
}
