#include "src/analysis/analysis.h"

#include <string.h>

#include "src/analysis/names.h"
#include "src/analysis/verdict.h"
#include "src/common/hash.h"

const char *const grouping_names[] = {"site", "function", "module", "thread", "process", NULL};

struct grouper {
  struct analysis *analysis;
  struct map by_key;
  struct map by_call; // a shortcut, when the call alone decides
};

// Folders are left out, since they differ between builds. No cleaned name holds a line end.
static char *key_of(const struct analysis *analysis, const struct row *row,
                    const struct call *call) {
  const struct source_line *source = call->source;
  const char *module = basename(call->module);
  const char *owner = *source->file != '\0' ? basename(source->file) : module;
  switch (analysis->options.by) {
  case BY_SITE:
    return must_format("%s\n%s\n%d", source->function, owner, source->line);
  case BY_FUNCTION:
    return must_format("%s\n%s", source->function, owner);
  case BY_MODULE:
    return must_copy_text(*module != '\0' ? module : "[no module]");
  case BY_THREAD:
    return must_copy_text(*row->thread != '\0' ? row->thread : "[unnamed thread]");
  case BY_PROCESS:
    break;
  }
  const struct recorded_process *process = row_process(analysis->recording, row);
  const char *name = *process->name != '\0' ? process->name : "[unnamed process]";
  return process->pid == 0 ? must_copy_text(name) : must_format("%s (pid %d)", name, process->pid);
}

bool call_site_has_key(const void *site, const void *key) {
  return strcmp(((const struct call_site *)site)->key, key) == 0;
}

static struct call_site *site_of(struct grouper *grouper, const struct row *row,
                                 const struct call *call) {
  enum grouping by = grouper->analysis->options.by;
  struct call_site *site = map_find(&grouper->by_call, hash_mix((uintptr_t)call), NULL, NULL);
  if (site != NULL)
    return site;
  char *key = key_of(grouper->analysis, row, call);
  uint64_t hash = hash_bytes(key, strlen(key));
  if ((site = map_find(&grouper->by_key, hash, call_site_has_key, key)) != NULL) {
    free(key);
  } else {
    site = NEW(struct call_site);
    *site = (struct call_site){key, must_copy_text(by <= BY_FUNCTION ? call->function->label : key),
                               .example = row, .call = call};
    map_add(&grouper->by_key, hash, site);
    ARRAY_ADD(grouper->analysis->sites, site);
  }
  if (by != BY_THREAD && by != BY_PROCESS)
    map_add(&grouper->by_call, hash_mix((uintptr_t)call), site);
  return site;
}

static const struct recorded_process *main_process(const struct analysis *analysis) {
  const struct recorded_process *command = NULL, *largest = NULL;
  ARRAY_EACH(process, analysis->recording->processes) {
    if (!analysis->recording->has_timeline || process->pid == 0 ||
        !analysis_has_pid(analysis, process->pid))
      continue;
    // Of the programs that one pid ran in turn, the last is the one that the user meant.
    if ((process->is_command || analysis->options.pid != 0) &&
        (command == NULL || process->start >= command->start))
      command = process;
    if (largest == NULL || process_is_running(process) > process_is_running(largest) ||
        (process_is_running(process) == process_is_running(largest) &&
         process->peak_bytes > largest->peak_bytes))
      largest = process;
  }
  return command != NULL ? command : largest;
}

static struct amount live_together(const struct analysis *analysis, const struct row *row) {
  const struct recorded_process *main = analysis->main;
  const struct recorded_process *process = row_process(analysis->recording, row);
  if (main == NULL || process_is_running(main) ||
      (!analysis->recording->finished && analysis->options.pid == 0))
    return row_amount(analysis->recording, row, LIVE);
  bool was_running = process->pid != 0 && process->start <= process_end(main) &&
                     (process_is_running(process) || process_end(process) >= process_end(main));
  // What the command held at its end passes to the children that outlive it.
  return was_running && !row->inherited ? row->amounts[AT_EXIT] : (struct amount){0, 0};
}

static struct amount amount_of(const struct analysis *analysis, const struct row *row,
                               enum measure measure) {
  return measure == LIVE ? live_together(analysis, row) : row->amounts[measure];
}

struct estimate analysis_row_bytes(const struct analysis *analysis, const struct row *row,
                                   enum measure measure) {
  return estimate_of(analysis->recording, row, amount_of(analysis, row, measure).bytes);
}

static bool is_heavier(const struct analysis *analysis, const struct row *a, const struct row *b) {
  const enum measure order[] = {analysis->shown, AT_EXIT, AT_PEAK, ALLOCATED};
  for (size_t i = 0; i < COUNT_OF(order); i++) {
    int64_t ours = llabs(amount_of(analysis, a, order[i]).bytes);
    int64_t theirs = llabs(amount_of(analysis, b, order[i]).bytes);
    if (ours != theirs)
      return ours > theirs;
  }
  return false;
}

static void count(struct analysis *analysis, struct call_site *site, const struct row *row,
                  enum measure measure) {
  struct estimate estimate = analysis_row_bytes(analysis, row, measure);
  estimate_add(&site->bytes[measure], estimate);
  estimate_add(&analysis->total[measure], estimate);
  site->objects += measure == analysis->shown ? amount_of(analysis, row, measure).objects : 0;
}

static bool is_suppressed(const struct analysis *analysis, const struct row *row,
                          const struct path *path) {
  struct suppressions *suppressions = analysis->options.suppressions;
  struct suppression *rule = suppressions ? suppressions_find(suppressions, row, path) : NULL;
  if (rule != NULL) {
    rule->used = true;
    rule->bytes += row->kind >= ROW_RESIDENT_BLOCK ? 0 : row->amounts[AT_EXIT].bytes;
  }
  return rule != NULL;
}

static void group(struct analysis *analysis, struct call_site **site_of_row, bool *left_out) {
  const struct recording *recording = analysis->recording;
  struct grouper grouper = {.analysis = analysis};
  struct path path = {0};
  for (size_t i = 0; i < recording->rows.count; i++) {
    progress_step(analysis->options.progress, "finding call sites", i, recording->rows.count);
    const struct row *row = &recording->rows.items[i];
    if ((left_out[i] = !analysis_has_pid(analysis, row_process(recording, row)->pid)))
      continue;
    frames_path(analysis->frames, row->stack, KEEP_RECURSION, &path);
    left_out[i] = is_suppressed(analysis, row, &path);
    if (!row_is_heap(row) || (left_out[i] && row->amounts[AT_PEAK].bytes == 0))
      continue;
    struct call_site *site = site_of(&grouper, row, path.calls.items[path.site]);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
      if (!left_out[i] || measure == AT_PEAK)
        count(analysis, site, row, measure);
    if (left_out[i])
      continue;
    site_of_row[i] = site;
    analysis->is_difference |= row->amounts[AT_EXIT].bytes < 0 || row->amounts[ALLOCATED].bytes < 0;
    ARRAY_ADD(site->rows, row);
    site->example = is_heavier(analysis, row, site->example) ? row : site->example;
    if (!process_is_running(row_process(recording, row)) &&
        live_together(analysis, row).bytes == 0) {
      estimate_add(&analysis->left_behind, analysis_row_bytes(analysis, row, AT_EXIT));
      site->left_behind += row->amounts[AT_EXIT].bytes;
    }
  }
  free(path.calls.items);
  map_clear(&grouper.by_key);
  map_clear(&grouper.by_call);
}

static int largest_first(const void *left, const void *right, void *context) {
  const struct call_site *a = *(struct call_site *const *)left,
                         *b = *(struct call_site *const *)right;
  const enum measure order[] = {*(enum measure *)context, AT_EXIT, AT_PEAK, ALLOCATED};
  for (size_t i = 0; i < COUNT_OF(order); i++) {
    int64_t ours = llabs(a->bytes[order[i]].bytes), theirs = llabs(b->bytes[order[i]].bytes);
    if (ours != theirs)
      return ours < theirs ? 1 : -1;
  }
  return strcmp(a->key, b->key);
}

struct analysis *analysis_new(const struct recording *recording,
                              const struct analysis_options *options) {
  struct analysis *analysis = NEW(struct analysis);
  analysis->recording = recording;
  analysis->options = *options;
  analysis->shown = options->at_peak && recording->has_timeline ? AT_PEAK
                    : options->sums_exits                       ? AT_EXIT
                                                                : LIVE;
  analysis->main = main_process(analysis);
  analysis->frames = frames_new(recording, &options->frames);

  struct call_site **site_of_row = must_alloc(recording->rows.count, sizeof(void *));
  bool *left_out = must_alloc(recording->rows.count, sizeof *left_out);
  group(analysis, site_of_row, left_out);
  progress_step(options->progress, "looking for growth", 0, 0);
  analysis->findings = findings_of(
      recording, analysis->frames,
      (struct scope){options->pid, options->from, options->to, options->judges_running}, left_out);
  verdicts_give(analysis, site_of_row);
  free(left_out);
  free(site_of_row);

  struct path path = {0};
  ARRAY_EACH(site, analysis->sites) {
    frames_path(analysis->frames, (*site)->example->stack, KEEP_RECURSION, &path);
    (*site)->call = path.calls.items[path.site];
  }
  free(path.calls.items);
  if (analysis->sites.count > 0)
    qsort_r(analysis->sites.items, analysis->sites.count, sizeof(void *), largest_first,
            &analysis->shown);
  progress_clear(options->progress);
  return analysis;
}

void analysis_free(struct analysis *analysis) {
  if (analysis == NULL)
    return;
  ARRAY_EACH(site, analysis->sites) {
    free((*site)->key);
    free((*site)->name);
    free((*site)->rows.items);
    free(*site);
  }
  free(analysis->sites.items);
  findings_clear(&analysis->findings);
  frames_free(analysis->frames);
  free(analysis);
}

char *call_site_place(const struct analysis *analysis, const struct call_site *site) {
  if (analysis->options.by > BY_FUNCTION)
    return must_copy_text("");
  struct source_line source = *site->call->source;
  source.line = analysis->options.by == BY_SITE ? source.line : 0;
  if (!name_is_address(site->name) || *source.file != '\0')
    return call_place(&(struct call){.source = &source, .module = site->call->module});
  // A bare address says little, so add the nearest caller that has a name and a purpose.
  struct path path = {0};
  frames_path(analysis->frames, site->example->stack, KEEP_RECURSION, &path);
  const char *caller = NULL;
  for (size_t i = path.calls.count; i-- > path.site;)
    if (path.calls.items[i]->function->role == ROLE_LOGIC &&
        path.calls.items[i]->frame->kind != FRAME_LEFT_OUT)
      caller = path.calls.items[i]->function->name;
  free(path.calls.items);
  return caller == NULL ? must_copy_text("") : must_format("under %s", caller);
}
