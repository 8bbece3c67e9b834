#include "src/linux/cgroup_tree.h"

#include <unistd.h>

#include "src/base/memory.h"
#include "src/common/hash.h"
#include "src/linux/cgroup.h"
#include "src/linux/host_files.h"

// The kernel counts a kill before it sends the signal, and a huge process is slow to die.
#define LONGEST_DEATH (10 * SECOND)

static uint64_t identity_hash(const struct stat *identity) {
  return hash_mix(hash_add(identity->st_dev, identity->st_ino));
}

static bool has_identity(const void *node, const void *identity) {
  return same_inode(&((const struct cgroup_node *)node)->identity, identity);
}

struct cgroup_node *cgroup_tree_add(struct cgroup_tree *tree, int fd) {
  struct stat identity;
  if (fd < 0 || fstat(fd, &identity) != 0) {
    descriptor_close(&fd);
    return NULL;
  }
  uint64_t hash = identity_hash(&identity);
  struct cgroup_node *node = map_find(&tree->nodes, hash, has_identity, &identity);
  if (node != NULL) {
    close(fd);
  } else {
    node = NEW(struct cgroup_node);
    *node = (struct cgroup_node){.fd = fd, .identity = identity, .limit = cgroup_limit(fd)};
    cgroup_oom_kills(fd, &node->oom_kills);
    node->parent = cgroup_tree_add(tree, cgroup_open_parent(fd));
    map_add(&tree->nodes, hash, node);
  }
  node->references++;
  return node;
}

void cgroup_tree_release(struct cgroup_tree *tree, struct cgroup_node *node) {
  while (node != NULL && --node->references == 0) {
    struct cgroup_node *parent = node->parent;
    map_remove(&tree->nodes, identity_hash(&node->identity), node);
    close(node->fd);
    free(node);
    node = parent;
  }
  if (tree->nodes.count == 0)
    map_clear(&tree->nodes);
}

static bool count_kills(struct cgroup_node *node, uint64_t now) {
  uint64_t kills = node->oom_kills;
  bool is_readable = cgroup_oom_kills(node->fd, &kills);
  if (now > node->killed_at + LONGEST_DEATH)
    node->unclaimed_kills = 0;
  if (kills > node->oom_kills) {
    node->unclaimed_kills += kills - node->oom_kills;
    node->killed_at = now;
  }
  node->oom_kills = kills;
  return is_readable;
}

void cgroup_tree_refresh(struct cgroup_tree *tree, uint64_t now) {
  struct cgroup_node *node;
  MAP_EACH(node, &tree->nodes)
    if (count_kills(node, now))
      node->limit = cgroup_limit(node->fd);
}

// A service manager removes a cgroup as soon as it is empty. In version 2 its ancestors have
// counted the kill too, so the nearest one that is left decides.
bool cgroup_claim_kill(struct cgroup_node *node, uint64_t now) {
  while (node != NULL && !count_kills(node, now) && node->unclaimed_kills == 0)
    node = node->parent;
  if (node == NULL || node->unclaimed_kills == 0)
    return false;
  for (; node != NULL; node = node->parent) {
    count_kills(node, now);
    node->unclaimed_kills -= node->unclaimed_kills > 0;
  }
  return true;
}

uint64_t cgroup_lowest_limit(const struct cgroup_node *node) {
  uint64_t lowest = 0;
  for (; node != NULL; node = node->parent)
    if (node->limit != 0 && (lowest == 0 || node->limit < lowest))
      lowest = node->limit;
  return lowest;
}
