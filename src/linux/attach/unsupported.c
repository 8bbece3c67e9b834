// attach.mk builds this in place of the rest of the folder.
#include "src/base/text.h"
#include "src/linux/attach/attach.h"

bool attach_open(__attribute__((unused)) struct attachment *attachment, pid_t pid) {
  say("cannot attach to pid %d: attaching works only on x86-64.\n"
      "Start the program with `heapprof run`, or with LD_PRELOAD for `heapprof collect`.",
      pid);
  return false;
}

bool attach_start(__attribute__((unused)) struct attachment *attachment,
                  __attribute__((unused)) const struct attach_options *options) {
  return false;
}

void attach_stop(__attribute__((unused)) const struct attachment *attachment,
                 __attribute__((unused)) pid_t pid) {}
