// The thread that uploads profiles, with a bounded queue and bounded retries.
#ifndef OUTPUTS_PUSH_SENDER_H
#define OUTPUTS_PUSH_SENDER_H

#include "src/outputs/push/target.h"

// Any thread may read these.
struct push_counts {
  _Atomic uint64_t accepted, failures, dropped, queued_bytes;
};

struct sender;

// Both arguments must outlast the sender. Says why if it fails, and returns NULL.
struct sender *sender_start(const struct push_settings *settings, struct push_counts *counts);

// Takes over the upload's profile. Never waits: a full queue drops its oldest.
void sender_add(struct sender *sender, struct upload upload);

// Sends what is queued, until the first failure or for a few seconds at most.
void sender_stop(struct sender *sender);

#endif
