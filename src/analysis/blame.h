// Turns a part of the call tree that grows into a finding: how fast, in which process, and where.
#ifndef ANALYSIS_BLAME_H
#define ANALYSIS_BLAME_H

#include "src/analysis/findings.h"
#include "src/analysis/search.h"

// A finding with the times and figures of a change, and no more.
struct finding finding_of_growth(const struct period *period, const struct growth *growth,
                                 struct change change);

// `others` are the leaves to tell it from, or NULL to save that work.
struct finding finding_of_suspect(const struct recording *recording, const struct period *period,
                                  const struct suspect *suspect, const leaf_list *others);

// Picks the calls to show from the finding's path.
void finding_name_calls(struct finding *finding, const leaf_list *others);

#endif
