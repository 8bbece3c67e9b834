#include "src/heap/tally.h"

#include "src/common/hash.h"

// Without a limit, a site that grows a buffer would add tallies for as long as it ran.
enum { EXACT_SIZES_PER_SITE = 4 };

struct site *tally_set_site(struct tally_set *set, struct stack *stack) {
  uint64_t hash = hash_mix((uintptr_t)stack);
  struct site *site = map_find(&set->sites, hash, NULL, NULL);
  if (site == NULL) {
    site = NEW(struct site);
    site->stack = stack;
    stack->references++;
    set->frame_count += stack->depth;
    map_add(&set->sites, hash, site);
  }
  return site;
}

static uint64_t tally_hash(const struct tally *key) {
  return hash_mix(hash_add((uintptr_t)key->site, key->block_size * 2 + key->inherited));
}

static bool same_tally(const void *item, const void *key) {
  const struct tally *a = item, *b = key;
  return a->site == b->site && a->block_size == b->block_size && a->inherited == b->inherited;
}

// Sampling errors are worked out from the class. They depend much on size only near the interval,
// so only there are classes narrow; and rounding down can only overstate them.
static uint64_t size_class(uint64_t size, uint64_t interval) {
  if (size < 4)
    return size;
  int top_bit = 63 - __builtin_clzll(size);
  if (size >= interval / 4 && size / 16 < interval)
    return size >> (top_bit - 2) << (top_bit - 2);
  return UINT64_C(1) << (top_bit & ~1);
}

static void insert(struct tally_set *set, struct tally *tally) {
  ARRAY_ADD(set->all, tally);
  map_add(&set->by_key, tally_hash(tally), tally);
  tally->site->tally_count++;
}

struct tally *tally_set_get(struct tally_set *set, struct site *site, uint64_t size,
                            uint64_t interval, bool inherited) {
  struct tally *tally = site->latest;
  if (tally != NULL && tally->block_size == size && tally->inherited == inherited)
    return tally;
  struct tally key = {.site = site, .block_size = size, .inherited = inherited};
  tally = map_find(&set->by_key, tally_hash(&key), same_tally, &key);
  if (tally == NULL && site->tally_count >= EXACT_SIZES_PER_SITE) {
    key.block_size = size_class(size, interval);
    tally = map_find(&set->by_key, tally_hash(&key), same_tally, &key);
  }
  if (tally == NULL)
    insert(set, tally = must_copy(&key, sizeof key));
  return site->latest = tally;
}

void tally_set_filter(struct tally_set *set, struct stack_store *store,
                      bool (*keep)(struct tally *, void *), void *context) {
  struct tally_set old = *set;
  *set = (struct tally_set){0};
  struct site *site;
  MAP_EACH(site, &old.sites)
    *site = (struct site){.stack = site->stack};
  ARRAY_EACH(tally, old.all) {
    if (keep != NULL && keep(*tally, context)) {
      insert(set, *tally);
    } else {
      free((*tally)->history);
      free(*tally);
    }
  }
  MAP_EACH(site, &old.sites) {
    if (site->tally_count > 0) {
      map_add(&set->sites, hash_mix((uintptr_t)site->stack), site);
      set->frame_count += site->stack->depth;
    } else {
      stack_release(store, site->stack);
      free(site);
    }
  }
  map_clear(&old.sites);
  map_clear(&old.by_key);
  free(old.all.items);
}
