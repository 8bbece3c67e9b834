// To add an option, add a row here and, unless it is a library setting, a field in options.h.
#include "tools/options/table.h"

#include "src/common/setting_values.h"
#include "tools/options/values.h"

const struct command *const commands[] = {
    &run_command, &attach_command, &collect_command, &ps_command,    &dump_command,
    &top_command, &report_command, &diff_command,    &check_command, NULL,
};

const char *const format_names[] = {"text", "json", "folded", "html", "pprof", NULL};

struct options parsed_options = {
    .collector.memory_per_process = DEFAULT_PROCESS_MEMORY_LIMIT,
    .format = FORMAT_BY_NAME,
    .delay = SECOND,
    .max_peak = NO_LIMIT,
    .max_live = NO_LIMIT,
    .max_rss = NO_LIMIT,
};

enum {
  STARTERS = FOR_RUN | FOR_ATTACH,
  COLLECTORS = STARTERS | FOR_COLLECT,
  READERS = FOR_TOP | FOR_REPORT | FOR_DIFF | FOR_CHECK,
};

#define AT(field) &parsed_options.field

// In the order of --help.
// clang-format off
const struct option_row option_table[] = {
  {FOR_ATTACH, "--for", "DUR", "detach after this long (default: at Ctrl-C)",
   .duration = AT(attach_for), .read = check_period},
  {STARTERS, "--interval", "SIZE", "mean bytes between samples (512k); 1 records every block",
   .letter = 'i', .setting = "HEAPPROF_INTERVAL", .read = check_interval},
  {STARTERS, "--bitset", NULL, "exact suits huge heaps and small intervals",
   .choices = BITSET_CHOICES, .setting = "HEAPPROF_BITSET"},
  {STARTERS, "--unwind", NULL, "how stacks are walked (hybrid)",
   .choices = UNWIND_CHOICES, .setting = "HEAPPROF_UNWIND"},
  {FOR_RUN, "--transport", NULL, "shm suits programs under a seccomp filter",
   .choices = TRANSPORT_CHOICES, .setting = "HEAPPROF_TRANSPORT"},
  {STARTERS, "--mappings", NULL, "record anonymous mappings and thread stacks too (on)",
   .choices = MAPPINGS_CHOICES, .setting = "HEAPPROF_MAPPINGS"},
  {STARTERS, "--python", NULL, "record Python's frames and small objects (on)",
   .choices = PYTHON_CHOICES, .setting = "HEAPPROF_PYTHON"},
  {STARTERS, "--seed", "N", "make the sampling repeatable",
   .setting = "HEAPPROF_SEED", .read = check_seed},
  {FOR_RUN, "--jit", NULL, "have node, Java and .NET name their generated code",
   .flag = AT(host.jit)},

  {COLLECTORS, "--output", "DIR", "where profiles go (default: a new heapprof.NAME.PID)",
   .letter = 'o', .text = AT(output)},
  {COLLECTORS, "--force", NULL, "first remove the profiles that DIR already holds",
   .letter = 'f', .flag = AT(force)},
  {COLLECTORS, "--socket", "PATH", "where to listen",
   .text = AT(collector.socket)},
  {COLLECTORS, "--allow-user", "USER", "let this user's processes in too; may be repeated",
   .repeats = true, .read = read_allowed_users},
  {COLLECTORS, "--allow-group", "GROUP", "the same for a group's members",
   .repeats = true, .read = read_allowed_groups},
  {COLLECTORS | FOR_REPORT | FOR_DIFF | FOR_CHECK, "--debug-dir", "DIR",
   "also look here for debug files; may be repeated",
   .repeats = true, .read = read_debug_dir},
  {COLLECTORS, "--memory-per-process", "SIZE",
   "drop a process that needs more collector memory (4G)",
   .size = AT(collector.memory_per_process)},

  {COLLECTORS, .help = "Snapshots, in DIR/snapshots:"},
  {COLLECTORS, "--every", "DURATION", "write one this often",
   .duration = AT(collector.outputs.flight.period), .read = check_period},
  {COLLECTORS, "--dump-at", "SIZE|N%",
   "write one when the live heap reaches SIZE, or a process's cgroup reaches N% of its memory "
   "limit; one of each may be given",
   .repeats = true, .read = read_threshold},
  {COLLECTORS, "--keep", "SIZE", "delete the oldest beyond this total (default: keep all)",
   .size = AT(collector.outputs.flight.keep), .read = check_above_zero},

  {COLLECTORS, .help = "Serving pprof, Prometheus metrics and the live report:"},
  {COLLECTORS, "--http", "[HOST:]PORT", "where; a bare port is on loopback",
   .read = read_http},
  {COLLECTORS, "--http-token-file", "FILE", "ask clients for the token in FILE",
   .read = read_http_token},
  {COLLECTORS, "--http-no-token", NULL, "serve beyond loopback without a token",
   .flag = AT(http_without_token)},

  {COLLECTORS, .help = "Pushing to Pyroscope:"},
  {COLLECTORS, "--push", "URL", "the server, as in http://localhost:4040",
   .read = read_push},
  {COLLECTORS, "--push-every", "DURATION", "how often (15s)",
   .duration = AT(collector.outputs.push.period), .read = check_period},
  {COLLECTORS, "--push-name", "NAME", "the service name (default: the command's, or heapprof)",
   .read = read_push_name},
  {COLLECTORS, "--push-label", "KEY=VALUE", "add a label; may be repeated",
   .repeats = true, .read = read_push_label},
  {COLLECTORS, "--push-credentials", "FILE",
   "read HEAPPROF_PUSH_TOKEN, _USER, _PASSWORD and _TENANT from FILE before the environment",
   .read = read_push_credentials},
  {COLLECTORS, "--push-ca", "FILE", "trust the certificates in FILE",
   .text = AT(collector.outputs.push.ca_file), .read = check_certificates},

  {FOR_PS | FOR_DUMP | FOR_TOP, "--socket", "PATH", "ask only this collector",
   .text = AT(socket)},
  {FOR_TOP, "--delay", "DUR", "time between updates (1s)",
   .letter = 'd', .duration = AT(delay)},

  {FOR_DUMP, "--output", "FILE", "where to write; - is standard output",
   .letter = 'o', .text = AT(output)},
  {FOR_DUMP, "--force", NULL, "overwrite FILE if it exists",
   .letter = 'f', .flag = AT(force)},
  {FOR_DUMP, "--pid", "PID", "only this process, with what it inherited through fork",
   .letter = 'p', .read = read_pid},
  {FOR_DUMP, "--older-than", "DUR", "only blocks that have been live this long",
   .duration = AT(older_than)},

  {FOR_REPORT, "--format", NULL, "by default, what the name of -o suggests",
   .choices = format_names, .choice = AT(format)},
  {FOR_REPORT, "--output", "FILE", "where to write (default: standard output)",
   .letter = 'o', .text = AT(output)},
  {FOR_REPORT, "--force", NULL, "overwrite FILE even if it is not an earlier report",
   .letter = 'f', .flag = AT(force)},
  {FOR_DUMP | FOR_REPORT, "--peak", NULL, "show the moment when the total was highest",
   .flag = AT(analysis.at_peak)},
  {FOR_REPORT, "--top", "N", "list at most N sites; 0 for all (text: 15)",
   .read = read_top},

  {FOR_DIFF, "--format", NULL, "text by default",
   .choices = (const char *const[]){"text", "json", NULL}, .choice = AT(format)},
  {FOR_DIFF, "--peak", NULL, "compare the peaks of two folders, instead of their ends",
   .flag = AT(analysis.at_peak)},
  {FOR_DIFF, "--top", "N", "list at most N sites; 0 for all (text: 20)",
   .read = read_top},

  {FOR_CHECK, "--max-peak", "SIZE", "the most that may be live at once",
   .size = AT(max_peak)},
  {FOR_CHECK, "--max-rss", "SIZE", "the highest RSS that any one process may reach",
   .size = AT(max_rss)},
  {FOR_CHECK, "--max-live", "SIZE", "the most that may be live at exit",
   .size = AT(max_live)},
  {FOR_CHECK, "--no-growth", NULL, "no call path may be growing, and that must be known",
   .flag = AT(no_growth)},
  {FOR_CHECK, "--suppressions", "FILE",
   "leave out of the last two what FILE's leak:PATTERN lines match",
   .repeats = true, .read = read_suppressions},
  {FOR_CHECK, "--allow-incomplete", NULL,
   "pass even if events or processes are missing, or growth is unknown",
   .flag = AT(allow_incomplete)},

  {READERS, "--pid", "PID", "only this process",
   .letter = 'p', .read = read_pid},
  {READERS, "--by", NULL, "how to group (site)",
   .choices = grouping_names, .choice = AT(analysis.by)},
  {READERS, "--wrapper", "REGEX", "also count these functions as part of malloc; may be repeated",
   .repeats = true, .read = read_wrapper},
  {READERS, "--own", "REGEX", "modules or source files to treat as your own code; may be repeated",
   .repeats = true, .read = read_own},
  {FOR_REPORT | FOR_CHECK, "--from", "DUR", "judge growth from this time in the recording on",
   .duration = AT(analysis.from)},
  {FOR_REPORT | FOR_CHECK, "--to", "DUR", "judge growth up to this time",
   .duration = AT(analysis.to)},
  {READERS, "--no-fold", NULL, "take malloc's direct caller for the call site, and show an interpreter's C frames",
   .flag = AT(analysis.frames.no_folding)},
  {0},
};
// clang-format on
