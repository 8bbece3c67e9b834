// The cgroups that profiled processes are in, with their ancestors. For one thread.
#ifndef LINUX_CGROUP_TREE_H
#define LINUX_CGROUP_TREE_H

#include <sys/stat.h>

#include "src/base/map.h"
#include "src/base/threshold.h"

struct cgroup_node {
  int fd;
  struct stat identity;
  struct cgroup_node *parent;
  size_t references;
  uint64_t limit; // 0 for none
  uint64_t oom_kills;
  uint64_t unclaimed_kills, killed_at; // OOM kills not yet matched with a process

  // For --dump-at.
  uint64_t looked_at;
  struct threshold threshold;
};

// All zeros is empty.
struct cgroup_tree {
  struct map nodes;
};

// Takes over `fd`, and gives the caller a reference. NULL for -1.
struct cgroup_node *cgroup_tree_add(struct cgroup_tree *tree, int fd);
void cgroup_tree_release(struct cgroup_tree *tree, struct cgroup_node *node);

// Reads every limit and count anew. Call about once a second.
void cgroup_tree_refresh(struct cgroup_tree *tree, uint64_t now);

// Whether the cgroup has lately counted an OOM kill that no other process has claimed.
bool cgroup_claim_kill(struct cgroup_node *node, uint64_t now);

// The lowest limit of the cgroup and its ancestors; 0 for none.
uint64_t cgroup_lowest_limit(const struct cgroup_node *node);

#endif
