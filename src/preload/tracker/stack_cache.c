#include "src/preload/tracker/stack_cache.h"

#include "src/common/hash.h"

// Paths that differ only in outer frames share a key, and so need several ways.
enum { SET_BITS = 6, WAYS = 4 };

struct entry {
  const void *caller;
  enum wire_entry entry;
  struct cached_stack stack;
  struct trail trail;
};

// Apart from the entries, so that a miss reads one cache line and touches no new page.
struct set {
  _Alignas(64) _Atomic bool claimed;
  uint8_t oldest;
  uint64_t tags[WAYS]; // hashes of the keys; 0 for an empty way
};

static struct set sets[1 << SET_BITS];

// By way, so that later ways take memory only as the first fills up.
static struct entry entries[WAYS][1 << SET_BITS];

static uint64_t tag_of(const struct hook_call *call) {
  return (call->origin.sp * HASH_GOLDEN + (uintptr_t)call->caller) * HASH_GOLDEN | 1;
}

static size_t index_of(uint64_t tag) {
  return tag >> (64 - SET_BITS);
}

// Pairs with the release in `release`.
static bool claim(struct set *set) {
  return !atomic_exchange_explicit(&set->claimed, true, memory_order_acquire);
}

static void release(struct set *set) {
  atomic_store_explicit(&set->claimed, false, memory_order_release);
}

struct cached_stack stack_cache_find(const struct hook_call *call) {
  uint64_t tag = tag_of(call);
  struct set *set = &sets[index_of(tag)];
  struct cached_stack found = {0, 0};
  if (!claim(set))
    return found;
  for (size_t way = 0; way < WAYS; way++) {
    const struct entry *entry = &entries[way][index_of(tag)];
    if (set->tags[way] == tag && entry->caller == call->caller && entry->entry == call->entry &&
        trail_holds(&entry->trail, &call->origin)) {
      found = entry->stack;
      break;
    }
  }
  release(set);
  return found;
}

static size_t way_to_fill(struct set *set) {
  for (size_t way = 0; way < WAYS; way++)
    if (set->tags[way] == 0)
      return way;
  return set->oldest++ % WAYS;
}

void stack_cache_add(const struct hook_call *call, const struct stack_key *key,
                     struct cached_stack stack) {
  uint64_t tag = tag_of(call);
  struct set *set = &sets[index_of(tag)];
  if (key->end != WIRE_STACK_WHOLE || key->hole_at != 0 || !claim(set))
    return;
  size_t way = way_to_fill(set);
  struct entry *entry = &entries[way][index_of(tag)];
  entry->caller = call->caller;
  entry->entry = call->entry;
  entry->stack = stack;
  set->tags[way] = trail_record(&entry->trail, &call->origin, key->frames, key->depth) ? tag : 0;
  release(set);
}

void stack_cache_drop(const struct hook_call *call, struct cached_stack stack) {
  size_t index = index_of(tag_of(call));
  if (!claim(&sets[index]))
    return;
  for (size_t way = 0; way < WAYS; way++)
    if (sets[index].tags[way] != 0 && entries[way][index].stack.id == stack.id)
      sets[index].tags[way] = 0;
  release(&sets[index]);
}
