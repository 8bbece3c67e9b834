#include "src/heap/family.h"

#include "src/common/hash.h"

struct member {
  struct process *process;
  uint64_t newest_block; // no member up to this one holds a block allocated later
};

struct member_list {
  ARRAY(struct member) members;
  size_t first;                 // those before it have left; the oldest leave first
  struct process *latest_found; // the next search tries it first
};

struct family {
  uint64_t hash;
  struct member_list running, ended;
};

static bool remove_member(struct member_list *list, const struct process *process) {
  if (list->latest_found == process)
    list->latest_found = NULL;
  struct member *members = list->members.items;
  size_t at = list->first;
  while (at < list->members.count && members[at].process != process)
    at++;
  if (at == list->members.count)
    return false;
  memmove(members + list->first + 1, members + list->first, (at - list->first) * sizeof *members);
  if (++list->first > list->members.count / 2) {
    list->members.count -= list->first;
    memmove(members, members + list->first, list->members.count * sizeof *members);
    list->first = 0;
  }
  return true;
}

void family_join(struct process *process, uint64_t family_id) {
  uint64_t hash = hash_mix(family_id);
  struct family *family = map_find(&process->heap->families, hash, NULL, NULL);
  if (family == NULL) {
    family = NEW(struct family);
    family->hash = hash;
    map_add(&process->heap->families, hash, family);
  }
  ARRAY_ADD(family->running.members, (struct member){process, UINT64_MAX});
  process->family = family;
}

void family_note_end(struct process *process) {
  struct member_list *ended = &process->family->ended;
  size_t count = ended->members.count;
  uint64_t newest = count == 0 ? 0 : ended->members.items[count - 1].newest_block;
  remove_member(&process->family->running, process);
  ARRAY_ADD(ended->members, (struct member){process, max_u64(newest, process->clock)});
}

void family_leave(struct process *process) {
  struct family *family = process->family;
  if (!remove_member(&family->ended, process))
    remove_member(&family->running, process);
  if (family->running.members.count + family->ended.members.count == 0) {
    map_remove(&process->heap->families, family->hash, family);
    free(family->running.members.items);
    free(family->ended.members.items);
    free(family);
  }
}

struct search {
  const struct process *asker;
  const struct sample *sample;
  unsigned flags;
};

static struct holder look_in(struct process *process, const struct search *search) {
  struct sample *twin = process == NULL || process == search->asker
                            ? NULL
                            : sample_map_find(&process->samples, search->sample->address);
  bool matches = twin != NULL && twin->time == search->sample->time &&
                 (twin->flags & search->flags) == search->flags;
  return (struct holder){process, matches ? twin : NULL};
}

static size_t first_that_may_hold(const struct member_list *list, uint64_t block_time) {
  size_t low = list->first, high = list->members.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (list->members.items[middle].newest_block < block_time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// A shell has thousands of ended children, of which few can have had a given block.
static struct holder search_list(struct member_list *list, const struct search *search) {
  struct holder holder = look_in(list->latest_found, search);
  size_t i = holder.sample == NULL ? first_that_may_hold(list, search->sample->time) : SIZE_MAX;
  for (; holder.sample == NULL && i < list->members.count; i++)
    holder = look_in(list->members.items[i].process, search);
  if (holder.sample != NULL)
    list->latest_found = holder.process;
  return holder;
}

struct holder family_find_holder(struct process *process, const struct sample *sample,
                                 enum holder_kind kind, unsigned flags) {
  struct family *family = process->family;
  return search_list(kind == RUNNING_HOLDER ? &family->running : &family->ended,
                     &(struct search){process, sample, flags});
}
