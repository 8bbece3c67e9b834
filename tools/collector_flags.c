#include "tools/collector_flags.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static const char *folder_argument(const char *option, const char *path) {
  struct stat status;
  if (stat(path, &status) != 0)
    usage_error("%s: cannot use %s: %s.", option, path, strerror(errno));
  if (!S_ISDIR(status.st_mode))
    usage_error("%s: %s is not a folder.", option, path);
  return path;
}

void collector_flags_take(struct collector_flags *flags, int option, const char *value) {
  struct collector_options *options = &flags->options;
  switch (option) {
  case 'o':
    flags->output = value;
    break;
  case 'f':
    flags->force = true;
    break;
  case FLAG_SOCKET:
    options->socket = value;
    break;
  case FLAG_ALLOW_USER:
  case FLAG_ALLOW_GROUP:
    if (!(option == FLAG_ALLOW_USER ? access_allow_users : access_allow_groups)(&options->access,
                                                                                value))
      exit(EXIT_TROUBLE);
    break;
  case FLAG_DEBUG_DIR:
    ARRAY_ADD(options->debug_dirs, folder_argument("--debug-dir", value));
    break;
  case FLAG_MEMORY_PER_PROCESS:
    options->memory_per_process = size_argument("--memory-per-process", value);
    break;
  default:
    outlet_flags_take(&flags->outlets, &options->outputs, option, value);
  }
}

// A name that needs no quoting, and that no earlier run with the same pid has used.
static char *default_folder(const char *name, pid_t pid) {
  char *base = must_format("heapprof.%.100s.%d", name, pid);
  for (char *c = base; *c != '\0'; c++)
    if (!isalnum((unsigned char)*c) && strchr(".-+", *c) == NULL)
      *c = '_';
  char *path = must_copy_text(base);
  struct stat status;
  for (int number = 2; lstat(path, &status) == 0; number++) {
    free(path);
    path = must_format("%s.%d", base, number);
  }
  free(base);
  return path;
}

bool collector_flags_open_folder(const struct collector_flags *flags, struct output_folder *folder,
                                 const char *name, pid_t pid, enum earlier_files unless_forced) {
  char *path = flags->output != NULL ? must_copy_text(flags->output) : default_folder(name, pid);
  bool opened = output_folder_open(folder, path, flags->force ? EARLIER_REPLACE : unless_forced);
  free(path);
  return opened;
}

void collector_flags_free(struct collector_flags *flags) {
  free(flags->options.access.users.items);
  free(flags->options.access.groups.items);
  free(flags->options.debug_dirs.items);
  output_options_free(&flags->options.outputs);
}
