// Tells the collector about the interpreter and its functions. Safe inside malloc; the caller holds
// the tracker's lock.
#ifndef PRELOAD_TRACKER_SCRIPT_LOG_H
#define PRELOAD_TRACKER_SCRIPT_LOG_H

#include "src/preload/tracker/recorder.h"

// Defines each function of the stack that the collector has not had since the last replay began.
// Returns false if a record was left out.
bool script_log_send_functions(struct recorder *recorder, const struct wire_stack *stack);

// Sends the interpreter's status, unless the collector has it.
void script_log_send_status(struct recorder *recorder);

#endif
