#include "src/base/loop.h"

#include <unistd.h>

enum { EVENTS_AT_ONCE = 1024 };

bool loop_open(struct loop *loop) {
  loop->epoll = epoll_create1(EPOLL_CLOEXEC);
  return loop->epoll >= 0;
}

bool loop_watch(struct loop *loop, struct watcher *watcher, int fd, uint32_t events,
                void (*ready)(struct watcher *)) {
  struct epoll_event event = {.events = events, .data.ptr = watcher};
  if (fd >= 0 && epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event) != 0) {
    close(fd);
    fd = -1;
  }
  *watcher = (struct watcher){.fd = fd, .ready = ready};
  return fd >= 0;
}

bool loop_watch_urgent(struct loop *loop, struct watcher *watcher, int fd,
                       void (*ready)(struct watcher *)) {
  return watcher->is_urgent = loop_watch(loop, watcher, fd, EPOLLIN, ready);
}

// Closing would not be enough: the watch lasts while any process has the same open file.
int loop_release(struct loop *loop, struct watcher *watcher) {
  int fd = watcher->fd;
  epoll_ctl(loop->epoll, EPOLL_CTL_DEL, fd, NULL);
  watcher->fd = -1;
  return fd;
}

void loop_close(struct loop *loop, struct watcher *watcher) {
  if (watcher->fd >= 0)
    close(loop_release(loop, watcher));
}

static void dispatch(struct loop *loop, int timeout_milliseconds, bool only_urgent) {
  struct epoll_event events[EVENTS_AT_ONCE];
  int count = epoll_wait(loop->epoll, events, EVENTS_AT_ONCE, timeout_milliseconds);
  for (int i = 0; i < count; i++) {
    struct watcher *watcher = events[i].data.ptr;
    if (watcher->fd >= 0 && (watcher->is_urgent || !only_urgent))
      watcher->ready(watcher);
  }
}

void loop_dispatch(struct loop *loop, int timeout_milliseconds) {
  dispatch(loop, timeout_milliseconds, false);
}

void loop_dispatch_urgent(struct loop *loop) {
  dispatch(loop, 0, true);
}
