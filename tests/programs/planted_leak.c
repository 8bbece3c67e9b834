// Preloaded into a real server, this plays a plugin that loses a block at each wait for requests.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

enum { NOTE_SIZE = 64 << 10 };

static void *volatile last_note;

__attribute__((noinline)) static void note_request(void) {
  last_note = memset(malloc(NOTE_SIZE), 1, NOTE_SIZE);
}

int epoll_wait(int set, struct epoll_event *events, int most, int timeout) {
  __typeof__(epoll_wait) *real = dlsym(RTLD_NEXT, "epoll_wait");
  int count = real(set, events, most, timeout);
  if (count > 0)
    note_request();
  return count;
}
