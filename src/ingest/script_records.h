// The records about a host's interpreter and its functions. Nothing in them is trusted.
#ifndef INGEST_SCRIPT_RECORDS_H
#define INGEST_SCRIPT_RECORDS_H

#include "src/heap/heap.h"

// Returns false if the record is malformed.
bool script_apply_function(struct process *process, const struct wire_function *record);

void script_apply_interpreter(struct process *process, const struct wire_interpreter *record);

// Whether a frame with WIRE_SCRIPT_BIT names a function that the stream has defined, or none.
bool script_frame_is_sound(const struct process *process, uint64_t frame);

// As call_get, for a sound frame.
struct heap_call *script_add_call(struct process *process, struct heap_call *caller,
                                  uint64_t frame);

#endif
