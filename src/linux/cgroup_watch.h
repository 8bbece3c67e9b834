// Follows the cgroups of processes, to detect OOM kills and use that nears a limit. Reading a
// cgroup's files can wait for the kernel's locks, so this is not for the draining thread.
#ifndef LINUX_CGROUP_WATCH_H
#define LINUX_CGROUP_WATCH_H

#include "src/base/memory.h"
#include "src/linux/cgroup.h"
#include "src/linux/cgroup_tree.h"

// Embedded in its owner, which sets the first two fields.
struct cgroup_member {
  pid_t pid;
  uint64_t start_time;
  struct cgroup_node *cgroup; // NULL if unknown
  uint64_t look_at;           // when to check again whether it has moved to another cgroup
  size_t index;
};

struct cgroup_watch {
  struct cgroup_mount mount;
  struct cgroup_tree tree;
  struct cgroup_node *own; // the best guess for a process that ended before we could look
  ARRAY(struct cgroup_member *) members;
  uint64_t refresh_at;
  bool has_seen_limit;
};

struct crossing {
  struct cgroup_member *member; // one of those in the cgroup; NULL if there is no crossing
  uint64_t usage, limit;
};

void cgroup_watch_open(struct cgroup_watch *watch);
void cgroup_watch_close(struct cgroup_watch *watch);

void cgroup_watch_add(struct cgroup_watch *watch, struct cgroup_member *member);
void cgroup_watch_remove(struct cgroup_watch *watch, struct cgroup_member *member);

// For a member that has been killed: whether by the OOM killer. `*limit` is 0 if there is none.
bool cgroup_watch_claim_kill(struct cgroup_watch *watch, const struct cgroup_member *member,
                             uint64_t now, uint64_t *limit);

// Reads what is due, and returns when there will be more.
uint64_t cgroup_watch_refresh(struct cgroup_watch *watch, uint64_t now);

// Finds a cgroup whose use, without file cache, has risen to `fraction` of its limit.
struct crossing cgroup_watch_find_crossing(struct cgroup_watch *watch, double fraction,
                                           uint64_t now);

#endif
