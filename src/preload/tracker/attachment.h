// Recording for as long as `heapprof attach` listens. For one thread at a time.
#ifndef PRELOAD_TRACKER_ATTACHMENT_H
#define PRELOAD_TRACKER_ATTACHMENT_H

#include "src/common/attach_request.h"
#include "src/preload/tracker/settings.h"

// Begins to record, from an empty ledger, until attachment_stop or until the collector hangs up.
// If `settings` name no socket, `*far_end` is the descriptor that the collector must take.
enum attach_result attachment_start(const struct settings *settings, uint32_t hello_flags,
                                    int32_t *far_end);

// For a process that has recorded since it started. Only the socket and the token are used.
enum attach_result attachment_connect(const struct settings *settings, int32_t *far_end);

void attachment_close_far_end(void);

// Does nothing to a process that has recorded since it started.
void attachment_stop(void);

#endif
