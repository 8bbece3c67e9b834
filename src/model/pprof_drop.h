// The frames that a pprof profile asks its readers to leave out, which are its allocator's.
#ifndef MODEL_PPROF_DROP_H
#define MODEL_PPROF_DROP_H

#include "src/model/recording.h"

struct drop_rule;

// From the profile's drop_frames and keep_frames; the second may be empty. On failure returns NULL
// and sets `*problem`.
struct drop_rule *drop_rule_new(const char *drop, const char *keep, char **problem);
void drop_rule_free(struct drop_rule *rule);

// How many of the frame's lines stay, counted from the outermost, before one that the rule drops.
uint32_t drop_rule_lines_kept(struct drop_rule *rule, const struct frame *frame);

#endif
