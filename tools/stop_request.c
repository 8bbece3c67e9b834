#include "tools/stop_request.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "src/base/text.h"

static void on_signal(struct watcher *watcher) {
  OWNER_OF(watcher, struct stop_request, signals)->made = true;
}

int stop_signals_block(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  sigaddset(&set, SIGTERM);
  struct sigaction hang_up;
  if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) // as nohup has it
    sigaddset(&set, SIGHUP);
  sigprocmask(SIG_BLOCK, &set, NULL);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool stop_request_watch(struct stop_request *stop, struct loop *loop, int signals) {
  stop->made = false;
  if (loop_watch(loop, &stop->signals, signals, EPOLLIN, on_signal))
    return true;
  say("cannot watch for signals: %s.\nRaise the limit on open files (ulimit -n).", strerror(errno));
  return false;
}
