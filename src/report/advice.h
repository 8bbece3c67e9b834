// What each kind of finding is, and what to do about it.
#ifndef REPORT_ADVICE_H
#define REPORT_ADVICE_H

#include "src/report/phrases.h"

// As the JSON has it; NULL for RUNTIME_NONE.
const char *runtime_name(enum runtime runtime);

// Which memory it is, as in "thread stacks".
const char *finding_subject(const struct finding *finding);

// The explanation and next steps that follow a finding's figures and location.
sentence_list finding_advice(const struct finding *finding);

// The notes that follow the breakdown of a process's RSS.
sentence_list rss_notes(const struct recorded_process *process, const struct rss_split *split);

#endif
