// Writes or removes patches in a running process, with all its threads stopped for a moment.
#ifndef LINUX_ATTACH_LIVE_PATCH_H
#define LINUX_ATTACH_LIVE_PATCH_H

#include "src/common/patch.h"
#include "src/linux/attach/target.h"

struct live_patch {
  struct target *target;
  const struct patch *patches;
  size_t count;
  bool removes;
  uint64_t stopped_for; // set on success
};

// Skips patches that are already in the wanted state, as after an attach that was killed.
bool live_patch_apply(struct live_patch *job);

#endif
