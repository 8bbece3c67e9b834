// The draining thread's event loop.
#ifndef BASE_LOOP_H
#define BASE_LOOP_H

#include <sys/epoll.h>

#include "src/common/basics.h"

// Embedded in its owner. While the loop dispatches, only a watcher's own callback may free it.
struct watcher {
  int fd; // -1 while not watched
  void (*ready)(struct watcher *watcher);
  bool is_urgent;
};

#define OWNER_OF(watcher, type, member) ((type *)((char *)(watcher)-offsetof(type, member)))

struct loop {
  int epoll;
};

bool loop_open(struct loop *loop);

// Takes over `fd`. On failure it is closed, and the watcher's is -1.
bool loop_watch(struct loop *loop, struct watcher *watcher, int fd, uint32_t events,
                void (*ready)(struct watcher *));

// Stops watching, and gives the descriptor back.
int loop_release(struct loop *loop, struct watcher *watcher);

// Stops watching, and closes the descriptor, if there is one.
void loop_close(struct loop *loop, struct watcher *watcher);

void loop_dispatch(struct loop *loop, int timeout_milliseconds);

// For descriptors that report hosts connecting, sending or exiting. Both loop_dispatch and
// loop_dispatch_urgent handle these.
bool loop_watch_urgent(struct loop *loop, struct watcher *watcher, int fd,
                       void (*ready)(struct watcher *));

// Does not wait, and leaves all other watchers for the next loop_dispatch.
void loop_dispatch_urgent(struct loop *loop);

#endif
