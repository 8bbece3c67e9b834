// Growth of the anonymous memory that no block, mapping or stack explains.
#ifndef ANALYSIS_REMAINDER_H
#define ANALYSIS_REMAINDER_H

#include "src/analysis/findings.h"
#include "src/analysis/period.h"

// Returns whether the process has a finding of kind FINDING_ALLOCATOR, and then fills it in.
// `sampled` has all of its batches.
bool remainder_finding(const struct recording *recording, struct frames *frames,
                       const struct recorded_process *process, const struct period *period,
                       const batch_list *sampled, struct finding *finding);

#endif
