// Judges a call site across processes. Those that started and ended together, such as a server's
// workers, form a pool and are judged as one, on their own time axis; so a process that ends is not
// taken for memory being freed, nor one that starts for growth.
#ifndef ANALYSIS_POOLS_H
#define ANALYSIS_POOLS_H

#include "src/analysis/analysis.h"

// `pid` is 0 for all processes.
struct pools *pools_new(const struct recording *recording, int32_t pid);
void pools_free(struct pools *pools);

struct judgement pools_judge(struct pools *pools, const struct call_site *site);

#endif
