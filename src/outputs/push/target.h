// A Pyroscope server, and one upload to it.
#ifndef OUTPUTS_PUSH_TARGET_H
#define OUTPUTS_PUSH_TARGET_H

#include <stdatomic.h>

#include "src/outputs/push/settings.h"

struct upload {
  void *profile; // gzipped pprof
  size_t size;
  uint64_t from, until; // wall clock
  unsigned attempts;
  struct upload *next;
};

struct upload_result {
  enum { UPLOAD_ACCEPTED, UPLOAD_WORTH_RETRYING, UPLOAD_REFUSED } outcome;
  uint64_t retry_after; // as the server asks; 0 if it does not
  char problem[320];    // holds no secret
};

struct push_target;

// Both arguments must outlast the target. An upload is broken off once `*deadline` has passed.
// Says why if it fails, and returns NULL.
struct push_target *push_target_open(const struct push_settings *settings,
                                     const _Atomic uint64_t *deadline);
void push_target_close(struct push_target *target);

// Waits for the network.
struct upload_result push_target_upload(struct push_target *target, const struct upload *upload);

#endif
