// heapprof report: says what is growing, what holds the heap, and what else is in RSS.
#include "src/report/report.h"

#include <fnmatch.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/model/pprof.h"
#include "src/report/phrases.h"
#include "tools/analysis_flags.h"
#include "tools/output.h"

static const char help[] =
    "usage: heapprof report DIR|FILE [options]\n\n"
    "Says which call sites keep growing, which hold the heap, and what else is in RSS. DIR is a\n"
    "folder that `run` or `collect` wrote, or is still writing; FILE is any pprof heap profile.\n\n"
    "      --format FORMAT    text, json, folded, html or pprof (default: by the name of -o)\n"
    "  -o, --output FILE      where to write (default: standard output)\n"
    "  -f, --force            overwrite FILE even if it is not an earlier report\n"
    "      --peak             the moment when the total was highest, instead of the end\n"
    "      --top N            list at most N sites; 0 for all (text: 15)\n" ANALYSIS_HELP
    "\nExamples:\n"
    "  heapprof report out\n"
    "  heapprof report out -o report.html\n"
    "  heapprof report out --peak --by module --format json\n";

enum format { TEXT, JSON, FOLDED, HTML, PPROF, FORMAT_BY_NAME };
enum { TEXT_SITES = 15 };

struct report_flags {
  struct analysis_options analysis;
  const char *input, *output;
  enum format format;
  size_t top;
  bool force;
};

static enum format format_for_name(const char *path) {
  static const char *const patterns[] = {
      [JSON] = "*.json", [FOLDED] = "*.folded", [HTML] = "*.@(html|htm)", [PPROF] = "*.pb.gz"};
  for (enum format format = JSON; path != NULL && format <= PPROF; format++)
    if (fnmatch(patterns[format], path, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
      return format;
  return TEXT;
}

static struct report_flags read_arguments(int argc, char **argv) {
  enum { FLAG_FORMAT = FIRST_READER_FLAG, FLAG_PEAK, FLAG_TOP };
  static const char *const formats[] = {"text", "json", "folded", "html", "pprof", NULL};
  static const struct option options[] = {
      {"format", required_argument, NULL, FLAG_FORMAT},
      {"output", required_argument, NULL, 'o'},
      {"force", no_argument, NULL, 'f'},
      {"peak", no_argument, NULL, FLAG_PEAK},
      {"top", required_argument, NULL, FLAG_TOP},
      ANALYSIS_OPTIONS,
      {0},
  };
  struct report_flags flags = {.format = FORMAT_BY_NAME};
  for (int flag; (flag = next_option(argc, argv, ANALYSIS_LETTERS "o:f", options, help)) >= 0;) {
    flags.force |= flag == 'f';
    flags.analysis.at_peak |= flag == FLAG_PEAK;
    if (flag == FLAG_FORMAT)
      flags.format = choice_argument("--format", optarg, formats);
    else if (flag == 'o')
      flags.output = strcmp(optarg, "-") == 0 ? NULL : optarg;
    else if (flag == FLAG_TOP)
      flags.top = top_argument(optarg);
    else
      analysis_flags_take(&flags.analysis, flag, optarg);
  }
  if (optind == argc)
    usage_error("report needs a folder or a profile, as in: heapprof report out");
  flags.input = argv[optind++];
  expect_no_operands(argc, argv);
  if (flags.format == FORMAT_BY_NAME)
    flags.format = format_for_name(flags.output);
  if (flags.format >= HTML && flags.output == NULL && isatty(STDOUT_FILENO))
    usage_error("--format %s is not for a terminal. Give -o a file.", formats[flags.format]);
  if (flags.format == PPROF && flags.analysis.pid != 0)
    usage_error("--format pprof keeps every process. In pprof, use -tagfocus=pid=%d.",
                flags.analysis.pid);
  if (flags.top == 0)
    flags.top = flags.format == TEXT ? TEXT_SITES : SIZE_MAX;
  return flags;
}

static void write_pprof(FILE *out, const struct profile *profile) {
  size_t size;
  void *data = pprof_encode(profile, &size);
  fwrite(data, 1, size, out);
  free(data);
}

static void write_report(FILE *out, const struct recording *recording,
                         const struct report_flags *flags) {
  struct analysis *analysis = analysis_new(recording, &flags->analysis);
  if (flags->format == TEXT)
    report_text(out, analysis, flags->top);
  else if (flags->format == JSON)
    report_json(out, analysis, flags->top);
  else if (flags->format == HTML)
    report_html(out, analysis, flags->top);
  else if (flags->format == FOLDED)
    report_folded(out, analysis);
  else
    write_pprof(out, analysis->shown == PEAK ? recording->peak : recording->live);
  if (flags->format == FOLDED || flags->format == PPROF) // these show none themselves
    print_warnings(stderr, analysis, "heapprof: " PROFILE_WARNING);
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

static bool save_report(const struct recording *recording, const struct report_flags *flags) {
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

int report_main(int argc, char **argv) {
  struct report_flags flags = read_arguments(argc, argv);
  struct progress progress = progress_start();
  flags.analysis.progress = &progress;
  struct recording *recording = read_recording(flags.input, &flags.analysis);
  bool done = recording != NULL;
  if (done && flags.output != NULL) {
    done = save_report(recording, &flags);
  } else if (done) {
    write_report(stdout, recording, &flags);
    done = output_flush();
  }
  recording_free(recording);
  free(flags.analysis.fold.wrappers.items);
  return done ? 0 : EXIT_TROUBLE;
}
