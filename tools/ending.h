// How `run` and `collect` end: the profiles, and a summary of them on stderr.
#ifndef TOOLS_ENDING_H
#define TOOLS_ENDING_H

#include "tools/collector.h"

// `headline` says how it ended. Returns false if a profile could not be written.
bool finish_and_summarize(struct collector *collector, const char *headline, bool suggest_jit);

// `word` as it must be typed to a shell. The caller frees it.
char *shell_quote(const char *word);

#endif
