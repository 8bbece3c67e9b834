// Taking and releasing the tracker's lock, for the other files of this folder. Safe inside malloc.
#ifndef PRELOAD_TRACKER_TURN_H
#define PRELOAD_TRACKER_TURN_H

#include "src/preload/tracker/recorder.h"

// The recorder, without the lock; NULL if calls are only passed through.
struct recorder *tracker_recorder(void);

// False while recording is paused, and in calls that the library itself has caused.
bool tracker_is_recording(void);

// Takes the lock and calls recorder_tend. Returns false if it cannot. A mapping that is missed for
// that reason does not count as a lost event: its pages show as the unexplained part of RSS.
bool tracker_enter(void);

// The same, and gives the id of the current stack, which is valid until tracker_leave. The id is 0
// if the call is an allocator's own, made while it serves another hook, or if memory is short.
bool tracker_enter_with_stack(const void *caller, uint32_t *stack);

// Like tracker_enter, but first forgets all that was recorded, and begins again with these
// settings.
bool tracker_enter_afresh(const struct settings *chosen, uint32_t hello_flags);

void tracker_leave(void);

#endif
