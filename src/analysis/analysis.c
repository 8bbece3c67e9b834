#include "src/analysis/analysis.h"

#include <string.h>

#include "src/analysis/names.h"
#include "src/analysis/pools.h"
#include "src/common/hash.h"

const char *const grouping_names[] = {"site", "function", "module", "thread", "process", NULL};

struct grouper {
  struct analysis *analysis;
  struct map by_key;
  struct map by_frame; // a shortcut, when the frame alone decides
};

char *frame_place(struct source_frame frame) {
  const struct source_line *source = frame.source;
  if (*source->file != '\0' && source->line > 0)
    return must_format("%s:%d", basename(source->file), source->line);
  if (*source->file != '\0')
    return must_copy_text(basename(source->file));
  return must_copy_text(name_is_address(source->function) ? "" : basename(frame.module));
}

// Folders are left out, since they differ between builds. No cleaned name holds a line end.
static char *key_of(enum grouping by, const struct witness *witness) {
  const struct source_line *source = witness->frame.source;
  const struct profile_sample *sample = witness->sample;
  const char *module = basename(witness->frame.module);
  const char *owner = *source->file != '\0' ? basename(source->file) : module;
  switch (by) {
  case BY_SITE:
    return must_format("%s\n%s\n%d", source->function, owner, source->line);
  case BY_FUNCTION:
    return must_format("%s\n%s", source->function, owner);
  case BY_MODULE:
    return must_copy_text(*module != '\0' ? module : "[no module]");
  case BY_THREAD:
    return must_copy_text(sample->thread != NULL ? sample->thread : "[unnamed thread]");
  case BY_PROCESS:
    break;
  }
  const char *process = sample->process != NULL ? sample->process : "[unnamed process]";
  return sample->pid == 0 ? must_copy_text(process)
                          : must_format("%s (pid %d)", process, sample->pid);
}

static struct call_site *new_site(enum grouping by, char *key, const struct witness *witness) {
  struct call_site *site = NEW(struct call_site);
  site->key = key;
  site->witness = *witness;
  struct source_line source = *witness->frame.source;
  source.line = by == BY_SITE ? source.line : 0;
  bool is_code = by == BY_SITE || by == BY_FUNCTION;
  site->name = is_code ? name_bare(source.function) : must_copy_text(key);
  site->place = is_code ? frame_place((struct source_frame){&source, witness->frame.module})
                        : must_copy_text("");
  return site;
}

bool call_site_has_key(const void *site, const void *key) {
  return strcmp(((const struct call_site *)site)->key, key) == 0;
}

static struct call_site *site_of(struct grouper *grouper, const struct witness *witness) {
  enum grouping by = grouper->analysis->options.by;
  uint64_t frame_hash = hash_mix((uintptr_t)witness->frame.source);
  struct call_site *site = map_find(&grouper->by_frame, frame_hash, NULL, NULL);
  if (site != NULL)
    return site;
  char *key = key_of(by, witness);
  uint64_t hash = hash_bytes(key, strlen(key));
  if ((site = map_find(&grouper->by_key, hash, call_site_has_key, key)) != NULL) {
    free(key);
  } else {
    site = new_site(by, key, witness);
    map_add(&grouper->by_key, hash, site);
    ARRAY_ADD(grouper->analysis->sites, site);
  }
  if (by != BY_THREAD && by != BY_PROCESS)
    map_add(&grouper->by_frame, frame_hash, site);
  return site;
}

static void count(struct analysis *analysis, struct call_site *site, enum measure measure,
                  const struct witness *witness) {
  enum profile_value value = measure == ALLOCATED ? ALLOC_SPACE : INUSE_SPACE;
  struct estimate estimate = estimate_of(witness->profile, witness->sample, value);
  estimate_add(&site->bytes[measure], estimate);
  estimate_add(&analysis->total[measure], estimate);
  if (measure == analysis->shown)
    site->objects += witness->sample->values[INUSE_OBJECTS];
}

static bool is_heavier(const struct profile_sample *a, const struct profile_sample *b) {
  return a->values[INUSE_SPACE] != b->values[INUSE_SPACE]
             ? a->values[INUSE_SPACE] > b->values[INUSE_SPACE]
             : a->values[ALLOC_SPACE] > b->values[ALLOC_SPACE];
}

static bool is_suppressed(const struct analysis *analysis, const struct witness *witness) {
  struct suppressions *suppressions = analysis->options.suppressions;
  struct suppression *rule =
      suppressions ? suppressions_find(suppressions, witness->profile, witness->sample) : NULL;
  if (rule != NULL) {
    rule->used = true;
    rule->bytes += witness->sample->values[INUSE_SPACE];
  }
  return rule != NULL;
}

static void group(struct grouper *grouper, const struct profile *profile, enum measure measure) {
  struct analysis *analysis = grouper->analysis;
  for (size_t i = 0; i < profile->samples.count; i++) {
    progress_step(analysis->options.progress, "finding call sites", i, profile->samples.count);
    const struct profile_sample *sample = &profile->samples.items[i];
    struct witness witness = {.profile = profile, .sample = sample};
    if (!analysis_has_pid(analysis, sample->pid) ||
        (measure == PEAK ? sample->values[INUSE_SPACE] == 0 : is_suppressed(analysis, &witness)))
      continue;
    witness.frame = folding_find_site(analysis->folding, profile, sample, &witness.folded);
    struct call_site *site = site_of(grouper, &witness);
    count(analysis, site, measure, &witness);
    if (measure == LIVE) {
      count(analysis, site, ALLOCATED, &witness);
      ARRAY_ADD(site->samples, (uint32_t)i);
    }
    bool represents = measure == analysis->shown || site->bytes[analysis->shown].bytes == 0;
    if (represents && is_heavier(sample, site->witness.sample))
      site->witness = witness;
  }
}

// A bare address says little, so add the nearest caller that has a name.
static void place_unnamed(struct call_site *site) {
  const struct witness *witness = &site->witness;
  struct frame_cursor cursor = {0};
  struct source_frame frame;
  for (uint32_t i = 0; frame_next(witness->profile, witness->sample, &cursor, &frame); i++) {
    if (i <= witness->folded || name_is_address(frame.source->function))
      continue;
    char *caller = name_bare(frame.source->function);
    free(site->place);
    site->place = must_format("under %s", caller);
    free(caller);
    return;
  }
}

static void add_warnings(struct analysis *analysis) {
  ARRAY_EACH(comment, analysis->recording->live->comments)
    if (profile_comment_is_warning(*comment))
      ARRAY_ADD(analysis->warnings, *comment + strlen(PROFILE_WARNING));
}

static int largest_first(const void *left, const void *right, void *context) {
  const struct call_site *a = *(struct call_site *const *)left,
                         *b = *(struct call_site *const *)right;
  const enum measure order[] = {*(enum measure *)context, PEAK, ALLOCATED};
  for (size_t i = 0; i < COUNT_OF(order); i++)
    if (a->bytes[order[i]].bytes != b->bytes[order[i]].bytes)
      return a->bytes[order[i]].bytes < b->bytes[order[i]].bytes ? 1 : -1;
  return strcmp(a->key, b->key);
}

static void judge_sites(struct analysis *analysis) {
  struct pools *pools = pools_new(analysis->recording, analysis->options.pid);
  for (size_t i = 0; i < analysis->sites.count; i++) {
    progress_step(analysis->options.progress, "judging call sites", i, analysis->sites.count);
    struct call_site *site = analysis->sites.items[i];
    site->judgement = pools_judge(pools, site);
    analysis->growing += site->judgement.verdict == GROWING;
  }
  pools_free(pools);
}

struct analysis *analysis_new(const struct recording *recording,
                              const struct analysis_options *options) {
  struct analysis *analysis = NEW(struct analysis);
  analysis->recording = recording;
  analysis->options = *options;
  analysis->shown = options->at_peak && recording->peak != NULL ? PEAK : LIVE;
  analysis->folding = folding_new(&options->fold);
  add_warnings(analysis);

  struct grouper grouper = {.analysis = analysis};
  if (analysis->shown == PEAK)
    group(&grouper, recording->peak, PEAK);
  group(&grouper, recording->live, LIVE);
  if (analysis->shown != PEAK && recording->peak != NULL)
    group(&grouper, recording->peak, PEAK);
  map_clear(&grouper.by_key);
  map_clear(&grouper.by_frame);
  ARRAY_EACH(site, analysis->sites)
    if (options->by <= BY_FUNCTION && *(*site)->place == '\0' && name_is_address((*site)->name))
      place_unnamed(*site);

  if (recording_has_timeline(recording))
    judge_sites(analysis);
  if (analysis->sites.count > 0)
    qsort_r(analysis->sites.items, analysis->sites.count, sizeof *analysis->sites.items,
            largest_first, &analysis->shown);
  progress_clear(options->progress);
  return analysis;
}

void analysis_free(struct analysis *analysis) {
  if (analysis == NULL)
    return;
  ARRAY_EACH(site, analysis->sites) {
    free((*site)->key);
    free((*site)->name);
    free((*site)->place);
    free((*site)->samples.items);
    free(*site);
  }
  free(analysis->sites.items);
  free(analysis->warnings.items);
  folding_free(analysis->folding);
  free(analysis);
}

const struct recorded_process *analysis_main_process(const struct analysis *analysis) {
  const struct recorded_process *largest = NULL;
  ARRAY_EACH(process, analysis->recording->processes)
    if (analysis_has_pid(analysis, process->pid) &&
        (largest == NULL || process->peak_bytes >= largest->peak_bytes))
      largest = process;
  return largest;
}
