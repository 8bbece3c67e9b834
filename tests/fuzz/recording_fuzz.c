// Files of every kind that a command reads: recordings of both formats, and pprof. Whatever is
// accepted must survive every report, and being written and read again. The seeds are not
// compressed, even inside format 1, since gzip's checksum would refuse every mutation.
#include "src/model/recording_file.h"
#include "src/report/gaps.h"
#include "src/report/report.h"
#include "tests/fuzz/fuzz.h"

static void write_reports(const struct recording *recording) {
  char *text;
  size_t size;
  FILE *out = must_open_text(&text, &size);
  struct analysis *analysis = analysis_new(recording, &(struct analysis_options){0});
  report_text(out, analysis, SIZE_MAX);
  report_json(out, analysis, SIZE_MAX);
  report_folded(out, analysis);
  report_html(out, analysis, SIZE_MAX);
  struct comparison comparison = comparison_of(analysis, analysis);
  report_comparison_text(out, &comparison, SIZE_MAX);
  report_comparison_json(out, &comparison, SIZE_MAX);
  free(comparison.sites.items);
  if (analysis->findings.list.count > 0)
    FUZZ_MUST_REACH(finding);
  analysis_free(analysis);
  must_close_text(out);
  free(text);
}

static void read_again(void *file, size_t size, int64_t at_exit) {
  char *problem = NULL;
  struct recording *again = recording_decode(file, size, &problem);
  FUZZ_CHECK(again != NULL && recording_total(again, AT_EXIT).bytes == at_exit);
  recording_free(again);
  free(file);
}

static void mark_format(const struct recording *recording, const uint8_t *data) {
  if (!recording->has_timeline)
    FUZZ_MUST_REACH(pprof);
  else if (*data == '{')
    FUZZ_MUST_REACH(format_1);
  else
    FUZZ_MUST_REACH(format_2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *problem = NULL;
  struct recording *recording = recording_decode(data, size, &problem);
  FUZZ_CHECK((recording == NULL) != (problem == NULL));
  free(problem);
  if (recording == NULL)
    return 0;
  mark_format(recording, data);
  write_reports(recording);
  int64_t at_exit = recording_total(recording, AT_EXIT).bytes;
  void *file = report_pprof(recording, (struct pprof_options){.inuse = AT_EXIT}, &size);
  read_again(file, size, at_exit);
  if (recording->has_timeline) {
    file = recording_encode(recording, &size);
    read_again(file, size, at_exit);
  }
  recording_free(recording);
  return 0;
}
