// heapprof report: says what is growing, what holds the heap, and what else is in RSS.
#include "src/report/report.h"

#include <fnmatch.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/report/phrases.h"
#include "tools/input.h"
#include "tools/output.h"

enum { TEXT_SITES = 15 };

static enum format format_for_name(const char *path) {
  static const char *const patterns[] = {[FORMAT_JSON] = "*.json",
                                         [FORMAT_FOLDED] = "*.folded",
                                         [FORMAT_HTML] = "*.@(html|htm)",
                                         [FORMAT_PPROF] = "*.pb.gz"};
  for (enum format format = FORMAT_JSON; path != NULL && format <= FORMAT_PPROF; format++)
    if (fnmatch(patterns[format], path, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
      return format;
  return FORMAT_TEXT;
}

static void complete_options(struct options *flags) {
  if (flags->output != NULL && strcmp(flags->output, "-") == 0)
    flags->output = NULL;
  if (flags->format == FORMAT_BY_NAME)
    flags->format = format_for_name(flags->output);
  if (flags->format >= FORMAT_HTML && flags->output == NULL && isatty(STDOUT_FILENO))
    usage_error("--format %s is not for a terminal. Give -o a file.", format_names[flags->format]);
  if (flags->format == FORMAT_PPROF && flags->analysis.pid != 0)
    usage_error("--format pprof keeps every process. In pprof, use -tagfocus=pid=%d.",
                flags->analysis.pid);
  flags->analysis.sums_exits = flags->format != FORMAT_TEXT && flags->format != FORMAT_HTML;
  if (flags->top == 0)
    flags->top = flags->format == FORMAT_TEXT ? TEXT_SITES : SIZE_MAX;
}

static void write_pprof(FILE *out, const struct analysis *analysis) {
  size_t size;
  void *data =
      report_pprof(analysis->recording, (struct pprof_options){.inuse = analysis->shown}, &size);
  fwrite(data, 1, size, out);
  free(data);
}

static void write_report(FILE *out, const struct recording *recording,
                         const struct options *flags) {
  struct analysis *analysis = analysis_new(recording, &flags->analysis);
  if (flags->format == FORMAT_TEXT)
    report_text(out, analysis, flags->top);
  else if (flags->format == FORMAT_JSON)
    report_json(out, analysis, flags->top);
  else if (flags->format == FORMAT_HTML)
    report_html(out, analysis, flags->top);
  else if (flags->format == FORMAT_FOLDED)
    report_folded(out, analysis);
  else
    write_pprof(out, analysis);
  if (flags->format == FORMAT_FOLDED || flags->format == FORMAT_PPROF) // these show none themselves
    print_warnings(stderr, analysis, "heapprof: " COMMENT_WARNING);
  analysis_free(analysis);
}

// A report can be made again, so one may replace another. Any other file is kept.
static bool holds_a_report(const char *path) {
  struct stat status;
  FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
  if (file == NULL)
    return false;
  char start[256] = "";
  size_t length = fread(start, 1, sizeof start - 1, file);
  fclose(file);
  return length > 0 && strstr(start, "\"" REPORT_FORMAT "\"") != NULL;
}

static bool save_report(const struct recording *recording, const struct options *flags) {
  char *data = NULL;
  size_t size = 0;
  FILE *memory = open_memstream(&data, &size);
  if (memory != NULL)
    write_report(memory, recording, flags);
  bool made = memory != NULL && !ferror(memory);
  if (memory == NULL || fclose(memory) != 0 || !made) {
    say("out of memory.\nList fewer sites with --top, or write to standard output.");
    made = false;
  }
  signal(SIGXFSZ, SIG_IGN);
  bool saved =
      made && output_save(flags->output, data, size, flags->force || holds_a_report(flags->output));
  if (saved)
    say("wrote %s.", flags->output);
  free(data);
  return saved;
}

static int report_main(struct options *flags) {
  complete_options(flags);
  struct progress progress = progress_start();
  flags->analysis.progress = &progress;
  struct recording *recording = read_recording(flags->operands[0], flags);
  bool done = recording != NULL;
  if (done && flags->output != NULL) {
    done = save_report(recording, flags);
  } else if (done) {
    write_report(stdout, recording, flags);
    done = output_flush();
  }
  recording_free(recording);
  return done ? 0 : EXIT_TROUBLE;
}

const struct command report_command = {
    .name = "report",
    .bit = FOR_REPORT,
    .main = report_main,
    .summary = "say what is growing, what holds the heap, and what else is in RSS",
    .usage = "DIR|FILE [options]",
    .about = "Says which call paths keep growing, what holds the heap, and what else is in RSS. "
             "DIR is a\n"
             "folder that `run` or `collect` wrote, or is still writing; FILE is any pprof heap "
             "profile.\n",
    .examples = "  heapprof report out\n"
                "  heapprof report out -o report.html\n"
                "  heapprof report out --peak --by module --format json\n",
    .operands = 1,
    .needs = "a folder or a profile, as in: heapprof report out",
};
