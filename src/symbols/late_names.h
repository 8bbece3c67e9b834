// Names the frames of a finished recording, from debug files that its machine did not have.
#ifndef SYMBOLS_LATE_NAMES_H
#define SYMBOLS_LATE_NAMES_H

#include "src/model/recording.h"

// Takes any file below the NULL-ended `debug_dirs` that has a module's build id, whatever its name.
// Only frames that lack a name or a line change. Returns how many did.
size_t recording_add_late_names(struct recording *recording, const char *const *debug_dirs);

#endif
