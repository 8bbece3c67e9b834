#include "src/analysis/groups.h"

// No helper takes this long, however long the recording is.
#define LONG_LIFE (300 * (int64_t)SECOND)

struct life {
  int64_t start, end;
};

static struct life life_in(struct scope scope, const struct recorded_process *process) {
  struct life life = {process->start, process_end(process)};
  if (scope.from != 0 && life.start < (int64_t)scope.from)
    life.start = (int64_t)scope.from;
  if (scope.to != 0 && life.end > (int64_t)scope.to)
    life.end = (int64_t)scope.to;
  return life;
}

// A helper that fills its heap and exits has given its memory back.
static bool is_judged(const struct recording *recording, struct scope scope,
                      const struct recorded_process *process, bool has_command) {
  struct life life = life_in(scope, process);
  if (process->pid == 0 || !scope_has(scope, process) ||
      life.end - life.start < (int64_t)SHORTEST_JUDGED_RUN)
    return false;
  bool is_wanted = process->is_command || scope.pid != 0 ||
                   (!has_command && process_is_running(process) && !process->forked);
  return (is_wanted && process->ending.how != ENDING_REPLACED) ||
         process->duration >= min_u64(recording->duration / 3, LONG_LIFE);
}

static bool ran_together(struct life a, struct life b) {
  int64_t slack = (a.end - a.start) / 16;
  return llabs(a.start - b.start) <= slack && llabs(a.end - b.end) <= slack;
}

static struct group *group_for(group_list *groups, const struct recording *recording,
                               struct scope scope, const struct recorded_process *process) {
  // Processes are mostly in the order of their start, so a match is among the latest groups.
  enum { GROUPS_TRIED = 256 };
  for (size_t i = groups->count; i-- > 0 && i + GROUPS_TRIED >= groups->count;) {
    const struct recorded_process *founder =
        &recording->processes.items[groups->items[i].processes.items[0]];
    if (founder->name == process->name &&
        ran_together(life_in(scope, founder), life_in(scope, process)))
      return &groups->items[i];
  }
  ARRAY_ADD(*groups, (struct group){.axis = {.start = INT64_MIN, .end = INT64_MAX},
                                    .observed_from = INT64_MIN});
  return &groups->items[groups->count - 1];
}

static int64_t later(int64_t a, int64_t b) {
  return a > b ? a : b;
}

group_list groups_of(const struct recording *recording, struct scope scope) {
  group_list groups = {0};
  bool has_command = false;
  ARRAY_EACH(process, recording->processes)
    has_command |= process->is_command;
  ARRAY_EACH(process, recording->processes) {
    if (!is_judged(recording, scope, process, has_command))
      continue;
    struct life life = life_in(scope, process);
    struct group *group = group_for(&groups, recording, scope, process);
    ARRAY_ADD(group->processes, (uint32_t)(process - recording->processes.items));
    // The last sixteenth of a timeline has shorter ticks.
    bool is_recent = process_end(process) - life.start <= (int64_t)process->duration / 16;
    group->axis = axis_of(later(group->axis.start, life.start), -later(-group->axis.end, -life.end),
                          max_u64(group->axis.tick, is_recent ? 0 : process->tick));
    group->observed_from =
        later(group->observed_from, (int64_t)(process->start + process->observed_from));
    group->ended |= !process_is_running(process) && life.end == process_end(process);
  }
  return groups;
}

void groups_free(group_list *groups) {
  ARRAY_EACH(group, *groups)
    free(group->processes.items);
  free(groups->items);
}
