#include "src/linux/cgroup_watch.h"

#include <unistd.h>

#include "src/base/clock.h"

// Processes are moved just after they start, if ever, so older ones are checked less often.
#define FIRST_LOOK_AGAIN (20 * MILLISECOND)
#define LONGEST_LOOK_AGAIN (30 * SECOND)

void cgroup_watch_open(struct cgroup_watch *watch) {
  *watch = (struct cgroup_watch){.mount = cgroup_mount_find(), .refresh_at = clock_now() + SECOND};
  watch->own = cgroup_tree_add(&watch->tree, cgroup_open(&watch->mount, getpid()));
}

void cgroup_watch_close(struct cgroup_watch *watch) {
  ARRAY_EACH(member, watch->members)
    cgroup_tree_release(&watch->tree, (*member)->cgroup);
  cgroup_tree_release(&watch->tree, watch->own);
  cgroup_mount_free(&watch->mount);
  free(watch->members.items);
}

void cgroup_watch_add(struct cgroup_watch *watch, struct cgroup_member *member) {
  member->index = watch->members.count;
  ARRAY_ADD(watch->members, member);
}

void cgroup_watch_remove(struct cgroup_watch *watch, struct cgroup_member *member) {
  struct cgroup_member *last = watch->members.items[--watch->members.count];
  last->index = member->index;
  watch->members.items[last->index] = last;
  cgroup_tree_release(&watch->tree, member->cgroup);
}

bool cgroup_watch_claim_kill(struct cgroup_watch *watch, const struct cgroup_member *member,
                             uint64_t now, uint64_t *limit) {
  struct cgroup_node *cgroup = member->cgroup != NULL ? member->cgroup : watch->own;
  *limit = cgroup_lowest_limit(cgroup);
  return cgroup_claim_kill(cgroup, now);
}

static void look(struct cgroup_watch *watch, struct cgroup_member *member, uint64_t now) {
  uint64_t age = now - min_u64(member->start_time, now);
  member->look_at = now + min_u64(FIRST_LOOK_AGAIN + age, LONGEST_LOOK_AGAIN);
  struct cgroup_node *found =
      cgroup_tree_add(&watch->tree, cgroup_open(&watch->mount, member->pid));
  // Version 1 shows a dying process in the root cgroup.
  if (found != NULL && (found->parent != NULL || member->cgroup == NULL)) {
    struct cgroup_node *earlier = member->cgroup;
    member->cgroup = found;
    found = earlier;
  }
  cgroup_tree_release(&watch->tree, found);
  watch->has_seen_limit |= cgroup_lowest_limit(member->cgroup) != 0;
}

uint64_t cgroup_watch_refresh(struct cgroup_watch *watch, uint64_t now) {
  if (clock_take_turn(&watch->refresh_at, SECOND, now))
    cgroup_tree_refresh(&watch->tree, now);
  uint64_t next = watch->refresh_at;
  ARRAY_EACH(member, watch->members) {
    if (now >= (*member)->look_at)
      look(watch, *member, now);
    next = min_u64(next, (*member)->look_at);
  }
  return next;
}

// Returns the use, if it has just crossed the threshold, and otherwise 0.
static uint64_t use_if_crossed(struct cgroup_node *node, double fraction, uint64_t now) {
  uint64_t height = (uint64_t)((double)node->limit * fraction), usage = cgroup_usage(node->fd);
  if (usage >= threshold_floor(height))
    usage -= min_u64(cgroup_file_cache(node->fd), usage);
  return threshold_is_crossed(&node->threshold, height, usage, now) ? usage : 0;
}

struct crossing cgroup_watch_find_crossing(struct cgroup_watch *watch, double fraction,
                                           uint64_t now) {
  ARRAY_EACH(member, watch->members) {
    for (struct cgroup_node *node = (*member)->cgroup; node != NULL && node->looked_at != now;
         node = node->parent) {
      node->looked_at = now;
      uint64_t usage = node->limit != 0 ? use_if_crossed(node, fraction, now) : 0;
      if (usage != 0)
        return (struct crossing){*member, usage, node->limit};
    }
  }
  return (struct crossing){0};
}
