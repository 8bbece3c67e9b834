#include "src/outputs/http/metrics.h"

#include <stdio.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/common/hash.h"
#include "src/linux/rss_reader.h"
#include "src/report/phrases.h"

// Programs with smaller heaps than so many others share one series.
enum { MOST_PROGRAMS = 100 };
#define OTHER_PROGRAMS "(other)"

// The running processes of one name.
struct program {
  char *name;
  uint64_t processes, live_bytes, live_objects;
  int64_t rss[RSS_PART_COUNT];
};

struct summary {
  ARRAY(struct program *) programs;
  struct map by_name;
  uint64_t lost_events, out_of_date;
};

static bool has_name(const void *program, const void *name) {
  return strcmp(((const struct program *)program)->name, name) == 0;
}

static struct program *program_named(struct summary *summary, const char *raw_name) {
  char *name = text_clean(raw_name);
  uint64_t hash = hash_bytes(name, strlen(name));
  struct program *program = map_find(&summary->by_name, hash, has_name, name);
  if (program != NULL) {
    free(name);
    return program;
  }
  program = must_copy(&(struct program){.name = name}, sizeof *program);
  map_add(&summary->by_name, hash, program);
  ARRAY_ADD(summary->programs, program);
  return program;
}

static void count_process(struct summary *summary, const struct process *process) {
  summary->lost_events += process->blind.skipped + process->blind.lost;
  if (process->state != PROCESS_RUNNING)
    return;
  summary->out_of_date += process->blind.out_of_date;
  struct program *program = program_named(summary, process->name);
  program->processes++;
  program->live_bytes += (uint64_t)process->live.bytes;
  program->live_objects += (uint64_t)process->live.objects;
  int64_t parts[RSS_PART_COUNT] = {0};
  if (process->recorded.readings.count > 0)
    rss_own_parts(&process->recorded.readings.items[process->recorded.readings.count - 1], parts);
  for (int part = 0; part < RSS_PART_COUNT; part++)
    program->rss[part] += parts[part];
}

static int largest_first(const void *left, const void *right) {
  const struct program *a = *(struct program *const *)left, *b = *(struct program *const *)right;
  if (a->live_bytes != b->live_bytes)
    return a->live_bytes > b->live_bytes ? -1 : 1;
  return strcmp(a->name, b->name);
}

// Leaves the programs that it merges with no processes.
static void merge_smallest(struct summary *summary) {
  size_t count = summary->programs.count;
  if (count <= MOST_PROGRAMS)
    return;
  qsort(summary->programs.items, count, sizeof *summary->programs.items, largest_first);
  struct program *other = program_named(summary, OTHER_PROGRAMS);
  for (size_t i = MOST_PROGRAMS; i < count; i++) {
    struct program *program = summary->programs.items[i];
    if (program == other)
      continue;
    other->processes += program->processes;
    other->live_bytes += program->live_bytes;
    other->live_objects += program->live_objects;
    for (int part = 0; part < RSS_PART_COUNT; part++)
      other->rss[part] += program->rss[part];
    program->processes = 0;
  }
}

void metrics_print_label(FILE *out, const char *name, const char *value) {
  fprintf(out, "%s=\"", name);
  for (const char *c = value; *c != '\0'; c++)
    fprintf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
  fputc('"', out);
}

void metrics_describe(FILE *out, const char *name, const char *help) {
  fprintf(out, "# HELP heapprof_%s %s\n# TYPE heapprof_%s %s\n", name, help, name,
          strstr(name, "_total") != NULL ? "counter" : "gauge");
}

static void print_by_program(FILE *out, const struct summary *summary, const char *name,
                             const char *help, size_t field) {
  metrics_describe(out, name, help);
  ARRAY_EACH(program, summary->programs) {
    if ((*program)->processes == 0)
      continue;
    fprintf(out, "heapprof_%s{", name);
    metrics_print_label(out, "process", (*program)->name);
    fprintf(out, "} %lu\n", *(const uint64_t *)((const char *)*program + field));
  }
}

static void print_rss(FILE *out, const struct summary *summary) {
  metrics_describe(out, "process_rss_bytes", "Resident memory, by process name and by what it is.");
  ARRAY_EACH(program, summary->programs) {
    for (int part = 0; (*program)->processes > 0 && part < RSS_PART_COUNT; part++) {
      const char *key = rss_part_names[part].key;
      fputs("heapprof_process_rss_bytes{", out);
      metrics_print_label(out, "process", (*program)->name);
      fprintf(out, ",part=\"%.*s\"} %ld\n", (int)(strlen(key) - strlen("_bytes")), key,
              (*program)->rss[part]);
    }
  }
}

static void print_totals(FILE *out, const struct metric_sources *sources,
                         const struct summary *summary) {
  const struct heap *heap = sources->heap;
  const struct {
    const char *name, *help;
    uint64_t value;
  } totals[] = {
      {"processes", "Profiled processes that are running.", heap->running},
      {"live_bytes", "Estimated live heap of all running processes.",
       (uint64_t)heap->live.now.bytes},
      {"peak_bytes", "The highest that the live heap has been.", (uint64_t)heap->live.peak_bytes},
      {"allocated_bytes_total", "Estimated bytes allocated.", (uint64_t)heap->allocated.bytes},
      {"allocated_objects_total", "Estimated blocks allocated.", (uint64_t)heap->allocated.objects},
      {"events_total", "Sampled allocations and frees received.", heap->events},
      {"lost_events_total", "Events that processes could not send.",
       heap->lost_by_retired + summary->lost_events},
      {"out_of_date_processes", "Running processes that lost events and have not caught up.",
       summary->out_of_date},
      {"refused_connections_total", "Processes that were turned away.", heap->refused},
      {"oom_kills_total", "Profiled processes that the OOM killer ended.",
       sources->flight->oom_kills},
      {"snapshots_total", "Snapshots written.", sources->flight->written},
      {"snapshot_failures_total", "Snapshots that could not be written.", sources->flight->failed},
      {"pushes_total", "Profiles that the push target accepted.", sources->push->accepted},
      {"push_failures_total", "Attempts to push that failed.", sources->push->failures},
      {"push_drops_total", "Profiles that were given up on.", sources->push->dropped},
      {"push_queue_bytes", "Profiles that wait to be pushed.", sources->push->queued_bytes},
      {"collector_memory_bytes", "The collector's own resident memory, without mapped files.",
       (uint64_t)rss_own_anonymous()},
  };
  for (size_t i = 0; i < COUNT_OF(totals); i++) {
    metrics_describe(out, totals[i].name, totals[i].help);
    fprintf(out, "heapprof_%s %lu\n", totals[i].name, totals[i].value);
  }
  metrics_describe(out, "collector_cpu_seconds_total", "The collector's own processor time.");
  fprintf(out, "heapprof_collector_cpu_seconds_total %.3f\n",
          (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
  metrics_describe(out, "build_info", "The collector's version.");
  fputs("heapprof_build_info{version=\"" HEAPPROF_VERSION "\"} 1\n", out);
}

char *metrics_render(const struct metric_sources *sources, const char *findings, size_t *size) {
  char *text = NULL;
  FILE *out = must_open_text(&text, size);
  struct summary summary = {0};
  ARRAY_EACH(process, sources->heap->processes)
    count_process(&summary, *process);
  merge_smallest(&summary);
  print_totals(out, sources, &summary);
  print_by_program(out, &summary, "process_live_bytes", "Estimated live heap, by process name.",
                   offsetof(struct program, live_bytes));
  print_by_program(out, &summary, "process_live_objects", "Estimated live blocks, by process name.",
                   offsetof(struct program, live_objects));
  print_by_program(out, &summary, "process_instances", "Running processes, by name.",
                   offsetof(struct program, processes));
  print_rss(out, &summary);
  fputs(findings, out);
  must_close_text(out);
  ARRAY_EACH(program, summary.programs) {
    free((*program)->name);
    free(*program);
  }
  free(summary.programs.items);
  map_clear(&summary.by_name);
  return text;
}
