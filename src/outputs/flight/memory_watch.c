#include "src/outputs/flight/memory_watch.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/clock.h"

// Processes are moved just after they start, if ever, so looks grow rarer with age.
#define FIRST_LOOK_AGAIN (20 * MILLISECOND)
#define LONGEST_LOOK_AGAIN (30 * SECOND)

void memory_watch_start(struct memory_watch *watch) {
  watch->mount = cgroup_mount_find();
  watch->own = cgroup_tree_add(&watch->tree, cgroup_open(&watch->mount, getpid()));
  watch->refresh_at = clock_now() + SECOND;
}

void memory_watch_stop(struct memory_watch *watch) {
  ARRAY_EACH(watched, watch->processes)
    cgroup_tree_release(&watch->tree, watched->cgroup);
  cgroup_tree_release(&watch->tree, watch->own);
  cgroup_mount_free(&watch->mount);
  free(watch->processes.items);
}

static void look(struct memory_watch *watch, struct watched_process *watched, uint64_t now) {
  const struct host_identity *identity = &watched->process->identity;
  uint64_t age = now - min_u64(identity->start_time, now);
  watched->look_at = now + min_u64(FIRST_LOOK_AGAIN + age, LONGEST_LOOK_AGAIN);
  struct cgroup_node *found =
      cgroup_tree_add(&watch->tree, cgroup_open(&watch->mount, identity->pid));
  // Version 1 shows a dying process in the root cgroup.
  if (found != NULL && (found->parent != NULL || watched->cgroup == NULL)) {
    struct cgroup_node *earlier = watched->cgroup;
    watched->cgroup = found;
    found = earlier;
  }
  cgroup_tree_release(&watch->tree, found);
  watch->has_seen_limit |= cgroup_lowest_limit(watched->cgroup) != 0;
}

static bool may_have_been_killed(const struct process *process) {
  int status = process->wait_status;
  return process->state == PROCESS_ENDED && !process->exited_normally &&
         (status < 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
}

static void see_off(struct memory_watch *watch, struct watched_process *watched, uint64_t now) {
  struct cgroup_node *cgroup = watched->cgroup != NULL ? watched->cgroup : watch->own;
  if (may_have_been_killed(watched->process) && cgroup_claim_kill(cgroup, now)) {
    watched->process->oom_killed = true;
    watch->on_oom_kill(watch, watched->process, cgroup_lowest_limit(cgroup));
  }
  cgroup_tree_release(&watch->tree, watched->cgroup);
}

void memory_watch_round(struct memory_watch *watch, uint64_t now) {
  const struct heap *heap = watch->heap;
  size_t newcomers = heap->images_seen - watch->images_seen, kept = 0;
  watch->images_seen = heap->images_seen;
  for (size_t i = heap->processes.count - newcomers; i < heap->processes.count; i++)
    if (heap->processes.items[i]->identity.pid != 0)
      ARRAY_ADD(watch->processes, (struct watched_process){.process = heap->processes.items[i]});
  ARRAY_EACH(watched, watch->processes) {
    if (watched->process->state != PROCESS_RUNNING) {
      see_off(watch, watched, now);
      continue;
    }
    if (now >= watched->look_at)
      look(watch, watched, now);
    watch->processes.items[kept++] = *watched;
  }
  watch->processes.count = kept;
  if (clock_take_turn(&watch->refresh_at, SECOND, now))
    cgroup_tree_refresh(&watch->tree, now);
}

// Returns the use, if it has just crossed the threshold, and otherwise 0.
static uint64_t use_if_crossed(struct cgroup_node *node, double fraction, uint64_t now) {
  uint64_t height = (uint64_t)((double)node->limit * fraction), usage = cgroup_usage(node->fd);
  if (usage >= threshold_floor(height))
    usage -= min_u64(cgroup_file_cache(node->fd), usage);
  return threshold_is_crossed(&node->threshold, height, usage, now) ? usage : 0;
}

bool memory_watch_find_crossing(struct memory_watch *watch, double fraction, uint64_t now,
                                struct crossing *crossing) {
  ARRAY_EACH(watched, watch->processes) {
    for (struct cgroup_node *node = watched->cgroup; node != NULL && node->looked_at != now;
         node = node->parent) {
      node->looked_at = now;
      uint64_t usage = node->limit != 0 ? use_if_crossed(node, fraction, now) : 0;
      if (usage != 0) {
        *crossing = (struct crossing){watched->process, usage, node->limit};
        return true;
      }
    }
  }
  return false;
}
