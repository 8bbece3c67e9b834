// Finds and reads memory cgroups, of either version. A cgroup is a descriptor of its folder.
#ifndef LINUX_CGROUP_H
#define LINUX_CGROUP_H

#include <sys/types.h>

#include "src/common/basics.h"

// Where the memory controller's hierarchy is mounted.
struct cgroup_mount {
  char *root, *point; // NULL if it is not
  bool is_version_1;
};

struct cgroup_mount cgroup_mount_find(void);

// The same from the text of /proc/self/mountinfo, which it cuts up.
struct cgroup_mount cgroup_mount_parse(char *mountinfo);
void cgroup_mount_free(struct cgroup_mount *mount);

// The folder for the text of /proc/PID/cgroup, or NULL if the mount does not reach it.
// The caller frees it.
char *cgroup_path(const struct cgroup_mount *mount, const char *membership);

// These two return -1 if there is none.
int cgroup_open(const struct cgroup_mount *mount, pid_t pid);
int cgroup_open_parent(int cgroup);

// The cgroup's own limit; 0 for none.
uint64_t cgroup_limit(int cgroup);

// All that it is charged for, and the part of that which is file cache and so can be reclaimed.
uint64_t cgroup_usage(int cgroup);
uint64_t cgroup_file_cache(int cgroup);

// False if it has no such count, or is gone.
bool cgroup_oom_kills(int cgroup, uint64_t *count);

#endif
