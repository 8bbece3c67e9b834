// The answer to "is it a leak, and where?", in words. Every output takes it from here.
#ifndef REPORT_ANSWER_H
#define REPORT_ANSWER_H

#include "src/report/phrases.h"

// By enum answer_kind and enum finding_kind.
extern const char *const answer_names[];
extern const char *const finding_kind_names[FINDING_KIND_COUNT];

// In one sentence.
struct phrase answer_headline(const struct analysis *analysis);

// The limits of the answer, or how to get a definite one. Empty if there is a finding.
struct phrase answer_caveat(const struct analysis *analysis);

// The callers that a finding shows, innermost first. NULL stands for some that are left out.
enum { MOST_CALLERS = 8 };
size_t finding_callers(const struct finding *finding, const struct call *callers[MOST_CALLERS]);

// The rate and the place, with no line end.
void print_finding_title(FILE *out, const struct finding *finding);

// The headline, then each finding or the caveat.
void print_answer(FILE *out, const struct analysis *analysis, const char *prefix,
                  const char *indent);

#endif
