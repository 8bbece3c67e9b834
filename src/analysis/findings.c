#include "src/analysis/findings.h"

#include "src/analysis/blame.h"
#include "src/analysis/recompiled.h"
#include "src/analysis/remainder.h"
#include "src/analysis/rss.h"
#include "src/common/hash.h"

// Rows are judged in a tree for each kind, and in one for each runtime's own heap.
enum { TREE_COUNT = ROW_KIND_COUNT + RUNTIME_COUNT };

struct judge {
  const struct recording *recording;
  struct frames *frames;
  struct findings *findings;
  ARRAY(const struct row *) * rows_of_process;
  bool leaves_some_out; // so RSS may rise for a reason that the user knows
  double held_by_all;   // that still run
  // Of the group in hand:
  const struct group *group;
  struct period period;
  double held;
  enum runtime runtime; // of the tree in hand
};

void finding_clear(struct finding *finding) {
  free(finding->path.calls.items);
  free(finding->rows.items);
}

void findings_clear(struct findings *findings) {
  ARRAY_EACH(finding, findings->list)
    finding_clear(finding);
  free(findings->list.items);
  finding_clear(&findings->suspect);
  finding_clear(&findings->handover);
  free(findings->judged_until);
}

// Takes ownership of the suspect.
static void raise_doubt(struct findings *findings, enum doubt doubt, struct finding suspect) {
  if (doubt > findings->doubt) {
    finding_clear(&findings->suspect);
    findings->doubt = doubt;
    findings->suspect = suspect;
  } else {
    finding_clear(&suspect);
  }
}

// Takes ownership of the finding.
static void note_handover(struct findings *findings, struct finding finding, enum trend trend) {
  bool is_largest = trend == GROWS && finding.grown.bytes > findings->handover.grown.bytes;
  finding_clear(is_largest ? &findings->handover : &finding);
  if (is_largest)
    findings->handover = finding;
}

// A process may replace blocks that no row of its own has: those from before an attach, and those
// that it shares with its parent. Then its rows rise, but its RSS or its whole heap does not.
static double fall_of_unknown_blocks(const void *context, const leaf_list *leaves,
                                     const struct growth *growth) {
  const struct judge *judge = context;
  const struct recorded_process *processes = judge->recording->processes.items;
  struct growth plain = {.from = growth->from, .until = growth->end};
  bool has_unknown = false, is_heap = row_is_heap(leaves->items[0]->row);
  ARRAY_EACH(index, judge->group->processes)
    has_unknown |= (is_heap && processes[*index].forked) ||
                   process_was_attached(judge->recording, &processes[*index]);
  if (!has_unknown)
    return 0;
  struct map rises = {0};
  ARRAY_EACH(leaf, *leaves) {
    uint64_t hash = hash_mix((*leaf)->row->process);
    double *rise = map_find(&rises, hash, NULL, NULL);
    if (rise == NULL)
      map_add(&rises, hash, rise = NEW(double));
    *rise += leaf_change(*leaf, &plain).bytes;
  }
  double fall = 0;
  ARRAY_EACH(index, judge->group->processes) {
    const struct recorded_process *process = &processes[*index];
    const double *rise = map_find(&rises, hash_mix(*index), NULL, NULL);
    bool attached = rise != NULL && process_was_attached(judge->recording, process);
    struct curve whole = {0};
    if (rise != NULL && (attached || (is_heap && process->forked)) &&
        rss_add_readings(process, attached ? READING_WITH_SHARED : READING_HEAP,
                         &judge->period.axis, whole.bytes))
      fall += fmin(*rise - (whole.bytes[plain.until] - whole.bytes[plain.from]), whole.bytes[0]);
  }
  map_free_items(&rises);
  return fmax(fall, 0);
}

// The kind of the row that grew most, since a runtime's heap may have rows of several kinds.
static enum finding_kind kind_of(const struct finding *finding, const struct row *row) {
  double most = 0;
  ARRAY_EACH(grown, finding->rows) {
    row = grown->bytes > most ? grown->row : row;
    most = fmax(most, grown->bytes);
  }
  return row->kind == ROW_MAPPING        ? FINDING_MAPPING
         : row->kind == ROW_THREAD_STACK ? FINDING_THREAD_STACKS
                                         : FINDING_HEAP;
}

// Growth in the resident pages of large blocks is no second finding, if their sizes show it too.
static bool is_known(const struct findings *findings, const struct finding *finding) {
  ARRAY_EACH(known, findings->list)
    ARRAY_EACH(theirs, known->rows)
      ARRAY_EACH(ours, finding->rows)
        if (row_is_heap(theirs->row) && ours->bytes > 0 && ours->row->stack == theirs->row->stack &&
            ours->row->process == theirs->row->process)
          return true;
  return false;
}

static bool turns_over(const struct suspect *suspect) {
  double freed = 0;
  ARRAY_EACH(leaf, suspect->leaves)
    ARRAY_EACH(batch, (*leaf)->batches)
      freed += batch->died != NEVER ? samples_in(batch) : 0;
  return freed >= HINT_SAMPLES;
}

// The doubt that a rise leaves when it is no finding, or DOUBT_NONE.
static enum doubt doubt_about(const struct judge *judge, const struct suspect *suspect,
                              const struct finding *finding) {
  struct change change = suspect->growth.change;
  if (change.bytes < MATERIAL * judge->held)
    return DOUBT_NONE;
  if (suspect->is_handover)
    return finding->lacks_earlier && suspect->growth.trend == GROWS && !turns_over(suspect)
               ? DOUBT_MAY_REPLACE
               : DOUBT_NONE;
  if (change.bytes * change.bytes < PROOF_SAMPLES * change.variance)
    return DOUBT_TOO_FEW_SAMPLES;
  return finding->went_idle ? DOUBT_STOPPED : DOUBT_STILL_RISING;
}

static void search_leaves(struct judge *judge, const leaf_list *leaves) {
  enum { TOLD_APART = 64 }; // each looks at every leaf
  suspect_list suspects = search_call_tree(&judge->period, leaves, fall_of_unknown_blocks, judge);
  ARRAY_EACH(suspect, suspects) {
    const struct row *row = suspect->leaves.items[0]->row;
    struct finding finding =
        finding_of_suspect(judge->recording, &judge->period, suspect,
                           suspect - suspects.items < TOLD_APART ? leaves : NULL);
    finding.kind = kind_of(&finding, row);
    finding.runtime = judge->runtime;
    if (finding.runtime != RUNTIME_NONE) {
      finding.blamed = NULL;
      finding.path.calls.count = finding.other_paths = 0;
    }
    finding.lacks_earlier = process_was_attached(judge->recording, finding.process);
    bool grows = suspect->growth.trend == GROWS && !suspect->is_handover;
    if (grows && suspect - suspects.items < TOLD_APART)
      add_earlier_compilations(&finding, judge->recording, &judge->period, suspect, leaves);
    enum doubt doubt = grows ? DOUBT_NONE : doubt_about(judge, suspect, &finding);
    if (doubt != DOUBT_NONE)
      raise_doubt(judge->findings, doubt, finding);
    else if (suspect->is_handover)
      note_handover(judge->findings, finding, suspect->growth.trend);
    else if (grows && !(row->kind == ROW_RESIDENT_BLOCK && is_known(judge->findings, &finding)))
      ARRAY_ADD(judge->findings->list, finding);
    else
      finding_clear(&finding);
    free(suspect->leaves.items);
  }
  free(suspects.items);
}

// All together, so that small leaks add up; then each alone, so that the others do not drown one.
// The leaves of each process are in one run.
static void search_group(struct judge *judge, const leaf_list *leaves) {
  leaf_list some = {0};
  ARRAY_EACH(leaf, *leaves)
    ARRAY_ADD(some, *leaf);
  search_leaves(judge, &some);
  for (size_t i = 0; i < leaves->count && judge->group->processes.count > 1;) {
    uint32_t process = leaves->items[i]->row->process;
    for (some.count = 0; i < leaves->count && leaves->items[i]->row->process == process; i++) {
      leaves->items[i]->is_settled = false;
      ARRAY_ADD(some, leaves->items[i]);
    }
    search_leaves(judge, &some);
  }
  free(some.items);
}

// RSS is exact, so where it rises and none of its parts does, that is no all-clear.
static void check_rss(struct judge *judge, const struct curve *rss, int64_t interval) {
  enum { LEAST_RISE = 256 << 10 }; // what any process may add by touching its stack and its tables
  struct growth growth = growth_of_curve(&judge->period, rss);
  double rise = growth.change.bytes;
  if (growth.trend != GROWS || rise < fmax(MATERIAL * rss->bytes[growth.until], LEAST_RISE))
    return;
  struct finding suspect = finding_of_growth(&judge->period, &growth, growth.change);
  suspect.kind = FINDING_ALLOCATOR;
  suspect.process = &judge->recording->processes.items[judge->group->processes.items[0]];
  suspect.process_count = judge->group->processes.count;
  bool is_thin = rise < (double)interval * AMPLE_SAMPLES;
  raise_doubt(judge->findings, is_thin ? DOUBT_TOO_FEW_SAMPLES : DOUBT_UNEXPLAINED, suspect);
}

static void add_leaves(struct judge *judge, uint32_t process, leaf_list trees[TREE_COUNT],
                       batch_list *all) {
  struct path path = {0};
  ARRAY_EACH(each, judge->rows_of_process[process]) {
    const struct row *row = *each;
    frames_path(judge->frames, row->stack, FOLD_RECURSION, &path);
    enum runtime runtime = path_runtime_heap(&path, row);
    size_t tree = row_is_heap(row) ? ROW_HEAP : row->kind;
    if (runtime != RUNTIME_NONE) {
      tree = ROW_KIND_COUNT + runtime;
      frames_path(judge->frames, EMPTY_STACK, FOLD_RECURSION, &path);
    }
    ARRAY_ADD(trees[tree], leaf_new(judge->recording, row, &path, &judge->group->axis,
                                    row->kind == ROW_RESIDENT_BLOCK ? NULL : all));
  }
  free(path.calls.items);
}

// The allocator's overhead on a leak's blocks is no second finding.
static void check_remainder(struct judge *judge, const struct recorded_process *process,
                            const batch_list *sampled, size_t first_of_group) {
  struct finding finding;
  if (!remainder_finding(judge->recording, judge->frames, process, &judge->period, sampled,
                         &finding))
    return;
  finding.lacks_earlier = process_was_attached(judge->recording, process);
  double explained = 0;
  for (size_t i = first_of_group; i < judge->findings->list.count; i++)
    ARRAY_EACH(grown, judge->findings->list.items[i].rows)
      explained += row_process(judge->recording, grown->row) == process ? grown->bytes : 0;
  if ((double)finding.grown.bytes >= explained / 2)
    ARRAY_ADD(judge->findings->list, finding);
  else
    finding_clear(&finding);
}

// Removes the findings from `first` on, and keeps the first that matters as a doubt.
static void turn_into_doubt(struct judge *judge, size_t first) {
  struct findings *findings = judge->findings;
  for (size_t i = first; i < findings->list.count; i++) {
    struct finding *finding = &findings->list.items[i];
    bool matters = (double)finding->grown.bytes >= MATERIAL * judge->held;
    raise_doubt(findings, matters ? DOUBT_YOUNG_PROCESS : DOUBT_NONE, *finding);
  }
  findings->list.count = first;
}

static void judge_group(struct judge *judge, const struct group *group) {
  const struct recorded_process *processes = judge->recording->processes.items;
  leaf_list trees[TREE_COUNT] = {{0}};
  batch_list all = {0};
  size_t *starts = must_alloc(group->processes.count + 1, sizeof *starts); // of each one's in `all`
  size_t first = judge->findings->list.count;
  struct curve rss = {0};
  struct effort effort = {0};
  int64_t interval = 0;
  judge->group = group;
  for (size_t i = 0; i < group->processes.count; i++) {
    const struct recorded_process *process = &processes[group->processes.items[i]];
    rss_add_readings(process, READING_PRIVATE, &group->axis, rss.bytes);
    rss_add_readings(process, READING_FREED, &group->axis, effort.freed);
    rss_add_readings(process, READING_CPU_TIME, &group->axis, effort.cpu_time);
    interval = (int64_t)max_u64(interval, process->interval);
    add_leaves(judge, group->processes.items[i], trees, &all);
    starts[i + 1] = all.count;
  }
  period_init(&judge->period, group->axis, group->observed_from, group->ended, &all, &effort);
  int last = judge->period.last;
  judge->held = fmax(batches_change(&all, -1, last).bytes, rss.bytes[last]);
  if (group->is_too_young)
    judge->held = fmax(judge->held, judge->held_by_all);
  for (size_t tree = 0; tree < TREE_COUNT; tree++) {
    judge->runtime = tree < ROW_KIND_COUNT ? RUNTIME_NONE : tree - ROW_KIND_COUNT;
    search_group(judge, &trees[tree]);
    leaves_free(&trees[tree]);
  }
  for (size_t i = 0; i < group->processes.count; i++) {
    size_t count = starts[i + 1] - starts[i];
    check_remainder(judge, &processes[group->processes.items[i]],
                    &(batch_list){count > 0 ? all.items + starts[i] : NULL, count, 0}, first);
  }
  if (!judge->leaves_some_out && !group->is_too_young)
    check_rss(judge, &rss, interval);

  double until = axis_seconds(&group->axis, last);
  double least = (double)interval * AMPLE_SAMPLES / (until - axis_seconds(&group->axis, 0));
  if (group->is_too_young)
    turn_into_doubt(judge, first);
  else
    judge->findings->least_seen = fmax(judge->findings->least_seen, least);
  ARRAY_EACH(index, group->processes)
    judge->findings->judged_until[*index] = until;
  free(starts);
  free(all.items);
}

static int fastest_first(const void *left, const void *right) {
  double a = ((const struct finding *)left)->rate.bytes_per_second;
  double b = ((const struct finding *)right)->rate.bytes_per_second;
  return (a < b) - (a > b);
}

static uint64_t hash_of_calls(const struct finding *finding, size_t most) {
  uint64_t hash =
      hash_add(finding->kind << 8 | finding->runtime, (uintptr_t)finding->process->name);
  const struct path *path = &finding->path;
  for (size_t i = path->blamed; i < path->calls.count && i - path->blamed < most; i++)
    hash = hash_add(hash_add(hash, path->calls.items[i]->function->id),
                    (uint64_t)path->calls.items[i]->source->line);
  return hash_mix(hash);
}

struct alike {
  size_t paths;
  struct finding *first; // the fastest
  double from, until;    // of that one alone
};

// Rates add up only if they ran at the same time.
static void absorb(const struct alike *alike, struct finding *from) {
  struct finding *into = alike->first;
  double middle = (from->from + from->until) / 2;
  if (alike->from <= middle && middle <= alike->until) {
    into->rate.bytes_per_second += from->rate.bytes_per_second;
    into->rate.error = hypot(into->rate.error, from->rate.error);
  }
  estimate_add(&into->grown, from->grown);
  into->went_idle = from->until > into->until ? from->went_idle : into->went_idle;
  into->from = fmin(into->from, from->from);
  into->until = fmax(into->until, from->until);
  if (hash_of_calls(into, SIZE_MAX) != hash_of_calls(from, SIZE_MAX))
    into->other_paths += 1 + from->other_paths;
  else if (into->process != from->process)
    into->process_count += from->process_count;
  ARRAY_EACH(row, from->rows)
    ARRAY_ADD(into->rows, *row);
  finding_clear(from);
}

// Makes one finding of those that agree in `calls` calls from the blamed one, where these stand for
// at least `least` paths.
static void merge_alike(struct findings *findings, size_t calls, size_t least) {
  struct map kinds = {0};
  if (findings->list.count == 0)
    return;
  qsort(findings->list.items, findings->list.count, sizeof *findings->list.items, fastest_first);
  ARRAY_EACH(finding, findings->list) {
    struct alike *alike = map_find(&kinds, hash_of_calls(finding, calls), NULL, NULL);
    if (alike == NULL)
      map_add(&kinds, hash_of_calls(finding, calls), alike = NEW(struct alike));
    alike->paths += 1 + finding->other_paths;
  }
  size_t kept = 0;
  ARRAY_EACH(finding, findings->list) {
    struct alike *alike = map_find(&kinds, hash_of_calls(finding, calls), NULL, NULL);
    if (alike->first != NULL && alike->paths >= least) {
      absorb(alike, finding);
      continue;
    }
    *alike =
        (struct alike){alike->paths, &findings->list.items[kept++], finding->from, finding->until};
    *alike->first = *finding;
  }
  findings->list.count = kept;
  map_free_items(&kinds);
  qsort(findings->list.items, kept, sizeof *findings->list.items, fastest_first);
}

static bool hides_growth(const struct gap *gap, struct scope scope) {
  switch (gap->reason) {
  case GAP_DROPPED:
  case GAP_OUT_OF_DATE:
  case GAP_LOST_CHILDREN:
  case GAP_LOST_AT_EXEC:
  case GAP_NEVER_CONNECTED:
  case GAP_REFUSED:
  case GAP_OTHER_COLLECTOR:
  case GAP_OWN_ALLOCATOR:
    return scope.pid == 0 || scope.pid == gap->pid;
  default:
    return false;
  }
}

struct findings findings_of(const struct recording *recording, struct frames *frames,
                            struct scope scope, const bool *left_out) {
  size_t process_count = recording->processes.count;
  struct findings findings = {.judged_until = must_alloc(process_count, sizeof(double))};
  for (size_t i = 0; i < process_count; i++)
    findings.judged_until[i] = NAN;
  if (!recording->has_timeline) {
    findings.doubt = DOUBT_NO_TIMELINE;
    return findings;
  }
  struct judge judge = {.recording = recording, .frames = frames, .findings = &findings};
  judge.rows_of_process = must_alloc(process_count, sizeof *judge.rows_of_process);
  ARRAY_EACH(row, recording->rows) {
    if (!left_out[row - recording->rows.items] && row->timeline != NULL)
      ARRAY_ADD(judge.rows_of_process[row->process], row);
    judge.leaves_some_out |=
        left_out[row - recording->rows.items] && scope_has(scope, row_process(recording, row));
  }
  ARRAY_EACH(process, recording->processes)
    judge.held_by_all += process_is_running(process) ? (double)process->rss.anonymous : 0;
  group_list groups = groups_of(recording, scope);
  bool watched = false;
  ARRAY_EACH(group, groups) {
    judge_group(&judge, group);
    watched |= !group->is_too_young &&
               group->axis.end - (int64_t)SHORTEST_JUDGED_RUN >= group->observed_from;
  }
  if (!watched)
    raise_doubt(&findings, DOUBT_TOO_SHORT, (struct finding){0});
  ARRAY_EACH(gap, recording->gaps)
    if (hides_growth(gap, scope))
      raise_doubt(&findings, DOUBT_INCOMPLETE, (struct finding){0});
  merge_alike(&findings, SIZE_MAX, 0);
  merge_alike(&findings, 1, 3);
  findings.answer = findings.list.count > 0        ? ANSWER_GROWING
                    : findings.doubt == DOUBT_NONE ? ANSWER_BOUNDED
                                                   : ANSWER_UNKNOWN;
  groups_free(&groups);
  for (size_t i = 0; i < process_count; i++)
    free(judge.rows_of_process[i].items);
  free(judge.rows_of_process);
  return findings;
}
