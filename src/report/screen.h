// The terminal screen of `heapprof top`.
#ifndef REPORT_SCREEN_H
#define REPORT_SCREEN_H

#include "src/analysis/analysis.h"

// Takes over the terminal, or returns NULL if its type is unknown or too simple.
struct screen *screen_open(const struct analysis_options *options);
void screen_close(struct screen *screen);

// Takes over the recording. The selected site stays selected.
void screen_show(struct screen *screen, struct recording *recording);

// Shows the first line of `text` in place of the headline; NULL takes it away.
void screen_set_notice(struct screen *screen, const char *text);

// Draws, and follows the keys for `duration`. Returns false once the user has quit.
bool screen_interact(struct screen *screen, uint64_t duration);

#endif
