#include "src/analysis/comparison.h"

#include <string.h>

#include "src/common/hash.h"

static uint64_t hash_text(const char *text) {
  return hash_bytes(text, strlen(text));
}

static const struct module *first_executable(const struct recording *recording) {
  ARRAY_EACH(module, recording->modules)
    if (module->is_executable)
      return module;
  return NULL;
}

bool comparison_sees_rebuild(const struct recording *before, const struct recording *after) {
  struct map names = {0}, builds = {0};
  ARRAY_EACH(module, before->modules) {
    uint64_t name = hash_text(basename(module->path)), build = name ^ hash_text(module->build_id);
    if (map_find(&names, name, NULL, NULL) == NULL)
      map_add(&names, name, module);
    if (map_find(&builds, build, NULL, NULL) == NULL)
      map_add(&builds, build, module);
  }
  bool rebuilt = false;
  ARRAY_EACH(module, after->modules) {
    uint64_t name = hash_text(basename(module->path)), build = name ^ hash_text(module->build_id);
    rebuilt |= map_find(&names, name, NULL, NULL) && !map_find(&builds, build, NULL, NULL);
  }
  // A main executable under another name may well be another build of the same source.
  if (first_executable(before) != NULL && first_executable(after) != NULL)
    rebuilt |= strcmp(first_executable(before)->build_id, first_executable(after)->build_id) != 0;
  map_clear(&names);
  map_clear(&builds);
  return rebuilt;
}

// Two profiles of the same processes share the samples that lived through both.
static bool is_same_run(const struct analysis *before, const struct analysis *after) {
  const struct recording *a = before->recording, *b = after->recording;
  double start_a = (double)a->wall_time - (double)a->duration;
  double start_b = (double)b->wall_time - (double)b->duration;
  bool shares_process = false;
  ARRAY_EACH(process, b->processes)
    shares_process |= process->pid != 0 && a->rows.count > 0 &&
                      process->pid == row_process(a, a->rows.items)->pid;
  return before->shown != AT_PEAK && after->shown != AT_PEAK && shares_process && a->duration > 0 &&
         fabs(start_a - start_b) < (double)SECOND &&
         after->total[ALLOCATED].bytes > before->total[ALLOCATED].bytes;
}

static struct difference difference_of(const struct estimate *before, const struct estimate *after,
                                       enum measure from, enum measure to, bool same_run) {
  struct estimate both = before[from];
  estimate_add(&both, after[to]);
  double variance = both.variance, sample_bytes = estimate_sample_bytes(both);
  int64_t change = after[to].bytes - before[from].bytes;
  int64_t born = after[ALLOCATED].bytes - before[ALLOCATED].bytes, died = born - change;
  if (same_run && born >= 0 && died >= 0) {
    double born_variance = fmax(after[ALLOCATED].variance - before[ALLOCATED].variance, 0);
    variance = fmin(variance, born_variance + (double)died * sample_bytes);
  }
  int64_t error = llround(error_of(variance, sample_bytes));
  return (struct difference){NULL,  before[from].bytes,     after[to].bytes,
                             error, llabs(change) <= error, NULL};
}

static int most_telling_first(const void *left, const void *right) {
  const struct difference *a = left, *b = right;
  int64_t size_a = llabs(a->after - a->before), size_b = llabs(b->after - b->before);
  if (a->within_noise != b->within_noise)
    return a->within_noise - b->within_noise;
  return size_a != size_b ? (size_a < size_b) - (size_a > size_b)
                          : strcmp(a->site->key, b->site->key);
}

static void add_site(struct comparison *comparison, const struct call_site *before,
                     const struct call_site *after, bool same_run) {
  static const struct estimate nothing[MEASURE_COUNT];
  struct difference difference =
      difference_of(before ? before->bytes : nothing, after ? after->bytes : nothing,
                    comparison->before->shown, comparison->after->shown, same_run);
  difference.site = after != NULL ? after : before;
  difference.analysis = after != NULL ? comparison->after : comparison->before;
  if (difference.before != 0 || difference.after != 0) {
    ARRAY_ADD(comparison->sites, difference);
    comparison->changed += !difference.within_noise;
  }
}

struct comparison comparison_of(const struct analysis *before, const struct analysis *after) {
  bool same_run = is_same_run(before, after);
  struct comparison comparison = {
      .before = before,
      .after = after,
      .knows_errors = analysis_knows_errors(before) && analysis_knows_errors(after),
      .total = difference_of(before->total, after->total, before->shown, after->shown, same_run)};
  struct map unpaired = {0};
  ARRAY_EACH(site, before->sites)
    map_add(&unpaired, hash_text((*site)->key), *site);
  ARRAY_EACH(site, after->sites) {
    uint64_t hash = hash_text((*site)->key);
    const struct call_site *earlier = map_find(&unpaired, hash, call_site_has_key, (*site)->key);
    if (earlier != NULL)
      map_remove(&unpaired, hash, earlier);
    add_site(&comparison, earlier, *site, same_run);
  }
  const struct call_site *gone;
  MAP_EACH(gone, &unpaired)
    add_site(&comparison, gone, NULL, same_run);
  map_clear(&unpaired);
  if (comparison.sites.count > 0)
    qsort(comparison.sites.items, comparison.sites.count, sizeof *comparison.sites.items,
          most_telling_first);
  return comparison;
}
