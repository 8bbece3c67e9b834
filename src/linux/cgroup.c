#include "src/linux/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/memory.h"
#include "src/linux/host_files.h"

// Version 1 writes "no limit" as a number just below 2^63.
#define NO_LIMIT (UINT64_C(1) << 62)
#define MEMBERS_FILE "cgroup.procs"

enum { LARGEST_FILE = 1 << 20, LARGEST_MOUNTINFO = 16 << 20 };

// NULL if it cannot be read.
static char *load(int folder, const char *name) {
  return file_text(folder, name, LARGEST_FILE);
}

static bool has_word(const char *list, const char *word, const char *separators) {
  for (size_t length; *list != '\0'; list += length + (list[length] != '\0')) {
    length = strcspn(list, separators);
    if (length == strlen(word) && memcmp(list, word, length) == 0)
      return true;
  }
  return false;
}

struct cgroup_mount cgroup_mount_parse(char *mountinfo) {
  enum { ROOT = 3, POINT, FIELDS };
  struct cgroup_mount mount = {0};
  while (mountinfo != NULL && !mount.is_version_1) {
    char *line = strsep(&mountinfo, "\n"), *fields[FIELDS];
    const char *old = strstr(line, " - cgroup ");
    bool is_version_1 = old != NULL && has_word(old, "memory", " ,");
    if (!is_version_1 && (mount.point != NULL || strstr(line, " - cgroup2 ") == NULL))
      continue;
    for (size_t i = 0; i < FIELDS; i++)
      fields[i] = line != NULL ? strsep(&line, " ") : "";
    cgroup_mount_free(&mount);
    mount = (struct cgroup_mount){must_copy_text(fields[ROOT]), must_copy_text(fields[POINT]),
                                  is_version_1};
  }
  return mount;
}

struct cgroup_mount cgroup_mount_find(void) {
  char *mountinfo = file_text(AT_FDCWD, "/proc/self/mountinfo", LARGEST_MOUNTINFO);
  struct cgroup_mount mount = cgroup_mount_parse(mountinfo);
  free(mountinfo);
  return mount;
}

void cgroup_mount_free(struct cgroup_mount *mount) {
  free(mount->root);
  free(mount->point);
}

// What is left of `path` below `root`, or NULL. A cgroup outside our namespace starts with "/..".
static const char *below(const char *root, const char *path) {
  size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
  if (strncmp(path, root, length) != 0 || (path[length] != '/' && path[length] != '\0'))
    return NULL;
  return has_word(path + length, "..", "/") ? NULL : path + length;
}

char *cgroup_path(const struct cgroup_mount *mount, const char *membership) {
  char *copy = must_copy_text(membership), *found = NULL;
  for (char *rest = copy; rest != NULL && found == NULL && mount->point != NULL;) {
    char *path = strsep(&rest, "\n");
    strsep(&path, ":");
    const char *controllers = strsep(&path, ":");
    if (path == NULL ||
        (mount->is_version_1 ? !has_word(controllers, "memory", ",") : controllers[0] != '\0'))
      continue;
    const char *relative = below(mount->root, path);
    found = relative == NULL ? NULL : must_format("%s%s", mount->point, relative);
  }
  free(copy);
  return found;
}

static int open_folder(int from, const char *path) {
  return openat(from, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

// A process in another container finds its own cgroup at the top of its own mount. What it has
// there is its own choice, so it must prove to be a cgroup, and the one that holds the process.
static int open_as_process_sees_it(pid_t pid, const char *hierarchy) {
  char path[64], number[16];
  snprintf(path, sizeof path, "/proc/%d/root/sys/fs/cgroup/%s", pid, hierarchy);
  snprintf(number, sizeof number, "%d", pid);
  int cgroup = open_folder(AT_FDCWD, path);
  struct statfs system;
  bool is_real = cgroup >= 0 && fstatfs(cgroup, &system) == 0 &&
                 (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
  char *members = is_real ? load(cgroup, MEMBERS_FILE) : NULL;
  if (members == NULL || !has_word(members, number, "\n"))
    descriptor_close(&cgroup);
  free(members);
  return cgroup;
}

int cgroup_open(const struct cgroup_mount *mount, pid_t pid) {
  char name[32];
  snprintf(name, sizeof name, "/proc/%d/cgroup", pid);
  char *membership = load(AT_FDCWD, name);
  if (membership == NULL)
    return -1;
  char *path = cgroup_path(mount, membership);
  int cgroup = path != NULL ? open_folder(AT_FDCWD, path) : -1;
  if (cgroup < 0 && (cgroup = open_as_process_sees_it(pid, "memory")) < 0)
    cgroup = open_as_process_sees_it(pid, "");
  free(path);
  free(membership);
  return cgroup;
}

int cgroup_open_parent(int cgroup) {
  struct stat own, above;
  bool exists = fstatat(cgroup, MEMBERS_FILE, &own, 0) == 0 &&
                fstatat(cgroup, "../" MEMBERS_FILE, &above, 0) == 0 && own.st_dev == above.st_dev &&
                own.st_ino != above.st_ino;
  return exists ? open_folder(cgroup, "..") : -1;
}

static char *load_either(int cgroup, const char *version_2, const char *version_1) {
  char *text = load(cgroup, version_2);
  return text != NULL ? text : load(cgroup, version_1);
}

static uint64_t read_number(int cgroup, const char *version_2, const char *version_1) {
  char *text = load_either(cgroup, version_2, version_1);
  uint64_t number = text != NULL ? strtoull(text, NULL, 10) : 0;
  free(text);
  return number;
}

// `key` is never on the first line, so it is given with the line end before it.
static bool find_field(const char *text, const char *key, uint64_t *value) {
  const char *at = text != NULL ? strstr(text, key) : NULL;
  if (at != NULL)
    *value = strtoull(at + strlen(key), NULL, 10);
  return at != NULL;
}

uint64_t cgroup_limit(int cgroup) {
  uint64_t limit = read_number(cgroup, "memory.max", "memory.limit_in_bytes");
  return limit < NO_LIMIT ? limit : 0;
}

uint64_t cgroup_usage(int cgroup) {
  return read_number(cgroup, "memory.current", "memory.usage_in_bytes");
}

// Version 1 includes descendants only in its totals.
uint64_t cgroup_file_cache(int cgroup) {
  char *text = load(cgroup, "memory.stat");
  uint64_t active = 0, inactive = 0;
  if (!find_field(text, "\ntotal_active_file ", &active))
    find_field(text, "\nactive_file ", &active);
  if (!find_field(text, "\ntotal_inactive_file ", &inactive))
    find_field(text, "\ninactive_file ", &inactive);
  free(text);
  return active + inactive;
}

bool cgroup_oom_kills(int cgroup, uint64_t *count) {
  char *text = load_either(cgroup, "memory.events", "memory.oom_control");
  bool found = find_field(text, "\noom_kill ", count);
  free(text);
  return found;
}
