// A parent that leaks while it forks for each request. One child is killed, and with an argument
// the parent then aborts.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) static void log_request(void) {
  kept = memset(malloc(1 << 20), 1, 1 << 20);
}

__attribute__((noinline)) static void render(void) {
  kept = memset(malloc(20 << 20), 1, 20 << 20);
}

int main(int argc, char **argv) {
  (void)argv;
  for (int request = 0; request < 30; request++) {
    log_request();
    pid_t child = fork();
    if (child == 0) {
      render();
      usleep(100000);
      exit(request == 7 ? raise(SIGKILL) : 0);
    }
    waitpid(child, NULL, 0);
  }
  if (argc > 1)
    abort();
}
