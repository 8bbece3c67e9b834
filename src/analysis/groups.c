#include "src/analysis/groups.h"

#include <signal.h>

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

// The share of the memory and time of all processes that makes one the command's real work.
#define MOST_OF_THE_WORK 0.75

enum standing { PASSED_OVER, TOO_YOUNG, JUDGED };

struct whole_run {
  int64_t length;  // of the scope
  int64_t ends_at; // the command, or INT64_MAX if there is none
  double weight;
};

static double weight_of(const struct recorded_process *process) {
  return (double)max_u64(process->peak_bytes, process->most_anonymous) * (double)process->duration;
}

static struct whole_run whole_run_of(const struct recording *recording, struct scope scope) {
  uint64_t end = scope.to != 0 ? min_u64(scope.to, recording->duration) : recording->duration;
  struct whole_run run = {(int64_t)(end - min_u64(scope.from, end)), INT64_MAX, 0};
  ARRAY_EACH(process, recording->processes) {
    run.weight += weight_of(process);
    if (process->is_command && process->ending.how != ENDING_REPLACED)
      run.ends_at = process_end(process);
  }
  return run;
}

// As when memory runs out, or a supervisor sees that it will.
static bool was_cut_down(struct ending ending) {
  return ending.how == ENDING_OOM_KILLED ||
         (ending.how == ENDING_SIGNALLED && (ending.code == SIGKILL || ending.code == SIGABRT));
}

// A helper that fills its heap and exits has given its memory back. One that still runs may yet.
static enum standing standing_of(const struct whole_run *run, struct scope scope,
                                 const struct recorded_process *process) {
  struct life life = life_in(scope, process);
  if (process->pid == 0 || !scope_has(scope, process) ||
      life.end - life.start < (int64_t)SHORTEST_JUDGED_RUN)
    return PASSED_OVER;
  if (life.end - life.start >= run->length / 3 || process->duration >= LONG_LIFE)
    return JUDGED;
  if (process->ending.how == ENDING_REPLACED)
    return PASSED_OVER;
  bool is_main_work = weight_of(process) > MOST_OF_THE_WORK * run->weight &&
                      process_end(process) >= run->ends_at - run->length / 10;
  bool is_own_service = run->ends_at == INT64_MAX && !process->forked &&
                        (process_is_running(process) || process->has_no_profiled_parent);
  if (process->is_command || scope.pid != 0 || is_main_work || is_own_service ||
      was_cut_down(process->ending))
    return JUDGED;
  return process_is_running(process) ? TOO_YOUNG : PASSED_OVER;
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
                                    .observed_from = INT64_MIN,
                                    .is_too_young = true});
  return &groups->items[groups->count - 1];
}

static int64_t later(int64_t a, int64_t b) {
  return a > b ? a : b;
}

group_list groups_of(const struct recording *recording, struct scope scope) {
  group_list groups = {0};
  struct whole_run run = whole_run_of(recording, scope);
  ARRAY_EACH(process, recording->processes) {
    enum standing standing = standing_of(&run, scope, process);
    if (standing == PASSED_OVER)
      continue;
    struct life life = life_in(scope, process);
    struct group *group = group_for(&groups, recording, scope, process);
    ARRAY_ADD(group->processes, (uint32_t)(process - recording->processes.items));
    group->is_too_young &= standing == TOO_YOUNG;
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

bool process_was_attached(const struct recording *recording,
                          const struct recorded_process *process) {
  ARRAY_EACH(gap, recording->gaps)
    if (gap->reason == GAP_EARLIER_BLOCKS && gap->pid == process->pid)
      return true;
  return false;
}

void groups_free(group_list *groups) {
  ARRAY_EACH(group, *groups)
    free(group->processes.items);
  free(groups->items);
}
