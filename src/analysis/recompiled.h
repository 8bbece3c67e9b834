// A JIT gives a call path new frames each time that it compiles a function on it, so one steady
// leak is a row of paths that each take over from the one before.
#ifndef ANALYSIS_RECOMPILED_H
#define ANALYSIS_RECOMPILED_H

#include "src/analysis/findings.h"
#include "src/analysis/search.h"

// Adds to the figures and rows of the suspect's finding those of the paths that it took over from,
// which are among `leaves`. Its path stays: the latest has the most names.
void add_earlier_compilations(struct finding *finding, const struct recording *recording,
                              const struct period *period, const struct suspect *suspect,
                              const leaf_list *leaves);

#endif
