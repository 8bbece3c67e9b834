// Which processes are judged for growth, and which of them together. Like processes that started
// and ended together, such as a server's workers, form a group: their small leaks add up, and none
// is taken for growth by starting, or for freed memory by ending.
#ifndef ANALYSIS_GROUPS_H
#define ANALYSIS_GROUPS_H

#include "src/analysis/curve.h"

#define SHORTEST_JUDGED_RUN (500 * MILLISECOND)

// The part of a recording that is judged. All zeros is the whole.
struct scope {
  int32_t pid;
  uint64_t from, to; // `to` is 0 for the end
  bool running_only;
};

struct group {
  ARRAY(uint32_t) processes;
  struct axis axis; // the time that they share
  int64_t observed_from;
  bool ended;        // within the scope
  bool is_too_young; // they may be helpers that will soon exit, so growth is only a doubt
};

typedef ARRAY(struct group) group_list;

group_list groups_of(const struct recording *recording, struct scope scope);
void groups_free(group_list *groups);

static inline bool scope_has(struct scope scope, const struct recorded_process *process) {
  return (scope.pid == 0 || scope.pid == process->pid) &&
         (!scope.running_only || process_is_running(process));
}

// Then its earlier blocks, mappings and threads are unknown.
bool process_was_attached(const struct recording *recording,
                          const struct recorded_process *process);

static inline int64_t process_end(const struct recorded_process *process) {
  return (int64_t)(process->start + process->duration);
}

#endif
