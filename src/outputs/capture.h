// A recording of a running collector, in two steps: a copy on the draining thread, and the slow
// part on the resolving thread.
#ifndef OUTPUTS_CAPTURE_H
#define OUTPUTS_CAPTURE_H

#include "src/model/recording.h"
#include "src/outputs/snapshot.h"

// These are for the draining thread. The request's view is VIEW_LIVE or VIEW_EXIT.
struct capture *capture_take(struct heap *heap, const struct snapshot_request *request);
void capture_free(struct capture *capture);

// capture_take in slices, as for a snapshot.
struct capture *capture_begin(struct heap *heap, const struct snapshot_request *request);
bool capture_continue(struct capture *capture, size_t tallies);

// Once only. The caller frees the recording, which does not depend on the capture.
struct recording *capture_symbolize(struct capture *capture);

#endif
