#include "src/linux/host_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "src/base/files.h"

bool host_process_user(int process, uid_t *user) {
  char *status;
  if (process < 0 || file_load(process, "status", 1 << 20, &status, NULL) != 0)
    return false;
  const char *line = strstr(status, "\nUid:");
  bool found = line != NULL && sscanf(line, " Uid: %*u %*u %*u %u", user) == 1;
  free(status);
  return found;
}

// The link is refused to those who may not trace the process, but its size is shown to all.
static bool has_memory(int thread) {
  char target;
  if (readlinkat(thread, "exe", &target, 1) >= 0)
    return true;
  char *sizes = errno == EACCES ? file_text(thread, "statm", 256) : NULL;
  bool has = sizes != NULL && sizes[0] != '0';
  free(sizes);
  return has;
}

// Once the main thread has exited, only another thread's folder in /proc shows the memory and the
// files.
static int folder_of_living_thread(int process) {
  if (process < 0 || has_memory(process))
    return process;
  int tasks = openat(process, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC), found = -1;
  DIR *listing = tasks < 0 ? NULL : fdopendir(tasks);
  for (const struct dirent *entry; found < 0 && listing != NULL && (entry = readdir(listing));) {
    char path[sizeof "/proc/" + sizeof entry->d_name];
    snprintf(path, sizeof path, "/proc/%s", entry->d_name);
    // Unlike the folder under task/, this one has map_files. The faccessat rules out a reused id.
    found = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!has_memory(found) || faccessat(tasks, entry->d_name, F_OK, 0) != 0)
      descriptor_close(&found);
  }
  if (listing != NULL)
    closedir(listing);
  else
    descriptor_close(&tasks);
  if (found >= 0)
    close(process);
  return found >= 0 ? found : process;
}

int host_process_open(const struct host_identity *host) {
  if (host->pid <= 0)
    return -1;
  char path[32];
  snprintf(path, sizeof path, "/proc/%d", host->pid);
  int process = folder_of_living_thread(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
  uid_t user;
  // The host may have run a setuid program, or left its pid to another user's process.
  if (!reader_is_trusted(&host->reader) &&
      !(host_process_user(process, &user) && user == host->reader.uid))
    descriptor_close(&process);
  return process;
}

bool host_process_title(const struct host_identity *host, char *title, size_t size) {
  int process = host_process_open(host);
  int fd = process < 0 ? -1 : openat(process, "cmdline", O_RDONLY | O_CLOEXEC);
  ssize_t length = fd < 0 ? 0 : read(fd, title, size - 1);
  descriptor_close(&fd);
  descriptor_close(&process);
  // A title is padded to the length of the arguments that it overwrote.
  while (length > 0 && (title[length - 1] == '\0' || title[length - 1] == ' '))
    length--;
  if (length <= 0)
    return false;
  for (ssize_t i = 0; i < length; i++)
    if (title[i] == '\0')
      title[i] = ' ';
  title[length] = '\0';
  return true;
}

uint64_t host_process_cpu_time(const struct host_identity *host) {
  clockid_t clock;
  struct timespec time;
  if (clock_getcpuclockid(host->pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return 0;
  return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

int host_process_link(int process, const char *name) {
  return process < 0 ? -1 : openat(process, name, O_PATH | O_CLOEXEC);
}

// One folder in two mount namespaces has different mounts below it.
static bool is_own_root(int root) {
  struct statx theirs, ours;
  unsigned wanted = STATX_INO | STATX_MNT_ID;
  return statx(root, "", AT_EMPTY_PATH, wanted, &theirs) == 0 &&
         statx(AT_FDCWD, "/", 0, wanted, &ours) == 0 && (theirs.stx_mask & wanted) == wanted &&
         theirs.stx_ino == ours.stx_ino && theirs.stx_mnt_id == ours.stx_mnt_id;
}

int host_process_root(int process) {
  int root = host_process_link(process, "root");
  if (root >= 0 && is_own_root(root))
    descriptor_close(&root);
  return root < 0 ? OWN_ROOT : root;
}

bool host_process_mappings(int process, host_mapping_visitor *visit, void *context) {
  int fd = process < 0 ? -1 : openat(process, "maps", O_RDONLY | O_CLOEXEC);
  FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
  if (maps == NULL) {
    descriptor_close(&fd);
    return false;
  }
  char *line = NULL;
  size_t capacity = 0;
  bool done = false;
  while (!done && getline(&line, &capacity, maps) > 0) {
    line[strcspn(line, "\n")] = '\0';
    struct host_mapping mapping = {.path = strchr(line, '/')};
    if (mapping.path != NULL && sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %*s %*s %" SCNu64,
                                       &mapping.start, &mapping.end, &mapping.inode) == 3)
      done = visit(&mapping, context);
  }
  free(line);
  fclose(maps);
  return done;
}

int host_process_mapped_file(int process, const struct host_mapping *mapping) {
  char name[64];
  snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
  return host_process_link(process, name);
}
