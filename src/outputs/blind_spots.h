// Says, in a snapshot's comments, what its figures leave out and what to do about it.
#ifndef OUTPUTS_BLIND_SPOTS_H
#define OUTPUTS_BLIND_SPOTS_H

#include "src/outputs/snapshot.h"

// Every profile has one comment that starts with each of these.
#define COMMENT_LOST_EVENTS "lost events: "
#define COMMENT_UNFOLLOWED "processes not followed: "
#define COMMENT_CUT_STACKS "cut stacks: "

// The snapshot has its rows.
void blind_spots_describe(struct snapshot *snapshot, const struct snapshot_request *request,
                          uint64_t now);

#endif
