#include "src/outputs/http/finding_metrics.h"

#include <string.h>

#include "src/base/clock.h"
#include "src/outputs/http/metrics.h"
#include "src/report/advice.h"
#include "src/report/answer.h"

#define LONGEST_WAIT (500 * MILLISECOND)

enum { MOST_FINDINGS = 20, REST_PER_WORK = 100 };

struct finding_series {
  char *labels;
  double rate, grown;
};

typedef ARRAY(struct finding_series) series_list;

static char *labels_of(const struct finding *finding) {
  char *text, *place = finding->blamed != NULL ? call_place(finding->blamed) : must_copy_text("");
  FILE *out = must_open_text(&text, &(size_t){0});
  metrics_print_label(out, "process", finding->process->name);
  metrics_print_label(out, ",kind", finding_kind_names[finding->kind]);
  metrics_print_label(out, ",function",
                      finding->blamed != NULL ? finding->blamed->function->name : "");
  metrics_print_label(out, ",place", place);
  must_close_text(out);
  free(place);
  return text;
}

// Findings that differ only in their callers are one series.
static void add_series(series_list *list, const struct finding *finding) {
  char *labels = labels_of(finding);
  size_t at = 0;
  while (at < list->count && strcmp(list->items[at].labels, labels) != 0)
    at++;
  if (at == list->count)
    ARRAY_ADD(*list, (struct finding_series){.labels = must_copy_text(labels)});
  list->items[at].rate += finding->rate.bytes_per_second;
  list->items[at].grown += (double)finding->grown.bytes;
  free(labels);
}

static void print_findings(FILE *out, const struct findings *findings) {
  series_list list = {0};
  ARRAY_EACH(finding, findings->list)
    if (list.count < MOST_FINDINGS)
      add_series(&list, finding);
  metrics_describe(out, "answer", "1 for the answer to whether a running process grows.");
  for (enum answer_kind answer = 0; answer <= ANSWER_GROWING; answer++)
    fprintf(out, "heapprof_answer{answer=\"%s\"} %d\n", answer_names[answer],
            answer == findings->answer);
  metrics_describe(out, "finding_bytes_per_second", "How fast each finding grows.");
  ARRAY_EACH(series, list)
    fprintf(out, "heapprof_finding_bytes_per_second{%s} %.0f\n", series->labels, series->rate);
  metrics_describe(out, "finding_grown_bytes", "How much each finding has grown.");
  ARRAY_EACH(series, list) {
    fprintf(out, "heapprof_finding_grown_bytes{%s} %.0f\n", series->labels, series->grown);
    free(series->labels);
  }
  free(list.items);
}

static void make_text(struct heap_job *job, struct recording *recording) {
  struct analysis *analysis =
      analysis_new(recording, &(struct analysis_options){.is_live = true, .judges_running = true});
  FILE *out = must_open_text(&OWNER_OF(job, struct finding_metrics, job)->next_text, &(size_t){0});
  print_findings(out, &analysis->findings);
  must_close_text(out);
  analysis_free(analysis);
  recording_free(recording);
}

static void take_text(struct heap_job *job) {
  struct finding_metrics *metrics = OWNER_OF(job, struct finding_metrics, job);
  free(metrics->text);
  metrics->text = metrics->next_text;
  metrics->fresh_until = clock_now() + max_u64(job->cost * REST_PER_WORK, SECOND);
}

bool finding_metrics_refresh(struct finding_metrics *metrics, struct heap *heap,
                             struct worker *worker) {
  uint64_t now = clock_now();
  if (metrics->job.copy == NULL && now >= metrics->fresh_until) {
    metrics->job = (struct heap_job){.use = make_text, .done = take_text};
    metrics->started_at = now;
    heap_job_start(&metrics->job, worker, heap, &(struct heap_filter){.running_only = true},
                   IN_SLICES);
  }
  return metrics->job.copy != NULL && now < metrics->started_at + LONGEST_WAIT;
}

void finding_metrics_clear(struct finding_metrics *metrics) {
  free(metrics->text);
}
