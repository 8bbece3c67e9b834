// Preloaded into a real server, this plays a plugin that loses a block now and then while
// there are requests.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

enum { NOTE_SIZE = 64 << 10, NOTES_A_SECOND = 200 };

static void *volatile last_note;

__attribute__((noinline)) static void note_request(void) {
  last_note = memset(malloc(NOTE_SIZE), 1, NOTE_SIZE);
}

int epoll_wait(int set, struct epoll_event *events, int most, int timeout) {
  __typeof__(epoll_wait) *real = dlsym(RTLD_NEXT, "epoll_wait");
  int count = real(set, events, most, timeout);
  static _Atomic long last_time;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  long time = now.tv_sec * NOTES_A_SECOND + now.tv_nsec / (1000000000 / NOTES_A_SECOND);
  if (count > 0 && atomic_exchange(&last_time, time) != time)
    note_request();
  return count;
}
