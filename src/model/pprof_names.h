// The strings of a pprof heap profile, shared by its reader and its writer.
#ifndef MODEL_PPROF_NAMES_H
#define MODEL_PPROF_NAMES_H

#include "src/model/row.h"

// In the order of Go's heap profiles.
enum { ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE, PPROF_VALUE_COUNT };

static const char *const pprof_value_names[PPROF_VALUE_COUNT] = {"alloc_objects", "alloc_space",
                                                                 "inuse_objects", "inuse_space"};

// Values of the labels "cut" and "kind". An empty one is left out.
static const char *const pprof_cut_names[CUT_COUNT] = {"", "too deep", "unknown code", "bad frame"};
static const char *const pprof_kind_names[ROW_KIND_COUNT] = {
    "", "pool", "mapping", "thread stack", "resident block", "pinned"};

#endif
