// The options that `run` and `collect` share.
#ifndef TOOLS_COLLECTOR_FLAGS_H
#define TOOLS_COLLECTOR_FLAGS_H

#include "tools/collector.h"
#include "tools/command.h"
#include "tools/outlet_flags.h"

struct collector_flags {
  struct collector_options options;
  const char *output; // NULL for the default
  bool force;
  struct outlet_flags outlets;
};

enum {
  FLAG_SOCKET = 256,
  FLAG_ALLOW_USER,
  FLAG_ALLOW_GROUP,
  FLAG_DEBUG_DIR,
  FLAG_MEMORY_PER_PROCESS,
  FIRST_OWN_FLAG, // for a subcommand's own options
};

#define COLLECTOR_LETTERS "o:fh"

// clang-format off
#define COLLECTOR_OPTIONS                                                                          \
  {"output", required_argument, NULL, 'o'},                                                        \
  {"force", no_argument, NULL, 'f'},                                                               \
  {"socket", required_argument, NULL, FLAG_SOCKET},                                                \
  {"allow-user", required_argument, NULL, FLAG_ALLOW_USER},                                        \
  {"allow-group", required_argument, NULL, FLAG_ALLOW_GROUP},                                      \
  {"debug-dir", required_argument, NULL, FLAG_DEBUG_DIR},                                          \
  {"memory-per-process", required_argument, NULL, FLAG_MEMORY_PER_PROCESS},                        \
  OUTLET_OPTIONS,                                                                                  \
  {"help", no_argument, NULL, 'h'}
// clang-format on

#define COLLECTOR_HELP                                                                             \
  "  -o, --output DIR           where profiles go (default: a new heapprof.NAME.PID)\n"            \
  "  -f, --force                overwrite the profiles that DIR already holds\n"                   \
  "      --socket PATH          where to listen\n"                                                 \
  "      --allow-user USER      let this user's processes in too; may be repeated\n"               \
  "      --allow-group GROUP    the same for a group's members\n"                                  \
  "      --debug-dir DIR        also look here for debug files; may be repeated\n"                 \
  "      --memory-per-process SIZE\n"                                                              \
  "                             drop a process that needs more collector memory "                  \
  "(4G)\n" OUTLET_HELP

#define DEFAULT_COLLECTOR_FLAGS                                                                    \
  { .options.memory_per_process = DEFAULT_PROCESS_MEMORY_LIMIT }

// Exits if the value is bad.
void collector_flags_take(struct collector_flags *flags, int option, const char *value);

// Opens the output folder, by default heapprof.NAME.PID. Says why if it fails.
bool collector_flags_open_folder(const struct collector_flags *flags, struct output_folder *folder,
                                 const char *name, pid_t pid, enum earlier_files unless_forced);

void collector_flags_free(struct collector_flags *flags);

#endif
