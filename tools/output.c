#include "tools/output.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/text.h"

// A device, a pipe or a link such as /dev/stdout is written to, never replaced.
static int save(const char *path, const void *data, size_t size, bool force) {
  struct stat status;
  if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
    return write_all(STDOUT_FILENO, data, size);
  if (stat(path, &status) != 0)
    return file_save(AT_FDCWD, path, data, size, KEEP_EXISTING);
  if (S_ISREG(status.st_mode)) {
    char *target = realpath(path, NULL);
    // An empty file, as mktemp makes, holds nothing to lose.
    int result = file_save(AT_FDCWD, target != NULL ? target : path, data, size,
                           force || status.st_size == 0 ? REPLACE_EXISTING : KEEP_EXISTING);
    free(target);
    return result;
  }
  int fd = open(path, O_WRONLY | O_CLOEXEC);
  if (fd < 0)
    return -errno;
  int result = write_all(fd, data, size);
  close(fd);
  return result;
}

bool output_save(const char *path, const void *data, size_t size, bool force) {
  int result = save(path, data, size, force);
  if (result == -EEXIST)
    say("%s already exists.\nChoose another file with -o, or add --force to overwrite it.", path);
  else if (result != 0)
    say("cannot write %s: %s.\nChoose another file with -o.", path, strerror(-result));
  return result == 0;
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

void output_remove_earlier(const struct options *options) {
  if (options->force && options->output != NULL)
    output_folder_clear(options->output);
}

bool output_open_folder(const struct options *options, struct output_folder *folder,
                        const char *name, pid_t pid, enum earlier_files unless_forced) {
  char *path =
      options->output != NULL ? must_copy_text(options->output) : default_folder(name, pid);
  // A collector that sets files aside is a service, and a full disk must not keep it from serving.
  bool is_service = unless_forced == EARLIER_SET_ASIDE;
  bool opened = output_folder_open(folder, path, options->force ? EARLIER_REPLACE : unless_forced,
                                   is_service);
  free(path);
  return opened;
}

bool output_flush(void) {
  if (fflush(stdout) == 0 && !ferror(stdout))
    return true;
  say("cannot write to standard output: %s.\nSend it somewhere else.", strerror(errno));
  return false;
}
