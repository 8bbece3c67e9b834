// glibc 2.35 and later do this for us. With an older one, or musl, we follow the loader's list:
// dl_iterate_phdr would take a lock that dlclose holds while it calls free, and that a child of
// fork may find taken for ever.
#include "src/preload/os/module_search.h"

#include "src/common/hash.h"
#include "src/preload/os/libc.h"
#include "src/preload/os/sys.h"

enum { WORDS_SEARCHED = 128, LARGEST_PAGE = 64 << 10, SEEN_BITS = 11, ATTEMPTS = 3 };
enum { MOST_MODULES = 1 << 16 };

// The linker's marks for this library's start and end.
extern const char __ehdr_start[] INTERNAL, _end[] INTERNAL;

// These need no ordering: none guards other data, and threads that race store the same values.
static _Atomic size_t bounds_word;
static _Atomic bool bounds_give_size;
static _Atomic uintptr_t seen[1 << SEEN_BITS]; // records that were in the list once

static const struct r_debug *loader_state(void) {
  return &_dl_debug_addr != NULL ? _dl_debug_addr : &_r_debug;
}

// A record's private part holds the module's start and then its end (glibc) or its size (musl).
// Our own record shows where. The module's headers would tell too, but dlclose unmaps them first.
static size_t find_bounds_word(void) {
  const struct link_map *self = loader_state()->r_map;
  while (self != NULL && self->l_ld != _DYNAMIC)
    self = self->l_next;
  const uintptr_t *words = (const uintptr_t *)self;
  uintptr_t start = (uintptr_t)__ehdr_start, end = (uintptr_t)_end;
  for (size_t i = sizeof *self / sizeof *words; self != NULL && i < WORDS_SEARCHED; i++) {
    bool is_size = start + words[i + 1] - end < LARGEST_PAGE;
    if (words[i] == start && (is_size || words[i + 1] - end < LARGEST_PAGE)) {
      bounds_give_size = is_size;
      bounds_word = i;
      return i;
    }
  }
  return 0;
}

// Another thread's dlclose may free a record as we pass it, so a link may be any word.
static bool follows(const struct link_map *module, const struct link_map *previous, size_t size) {
  _Atomic uintptr_t *slot = &seen[(uintptr_t)module * HASH_GOLDEN >> (64 - SEEN_BITS)];
  bool is_new = atomic_load_explicit(slot, memory_order_relaxed) != (uintptr_t)module;
  if (is_new && ((uintptr_t)module % sizeof module != 0 || !sys_can_read((uintptr_t)module, size)))
    return false;
  if (__atomic_load_n(&module->l_prev, __ATOMIC_RELAXED) != previous)
    return false;
  if (is_new)
    atomic_store_explicit(slot, (uintptr_t)module, memory_order_relaxed);
  return true;
}

// The kernel leaves the gaps between the loader's own segments free, and a later module may lie in
// one. So the loader is the answer only if no other module is.
static bool search_list(uintptr_t address, struct module_place *place) {
  size_t word = bounds_word != 0 ? bounds_word : find_bounds_word();
  uintptr_t loader = loader_state()->r_ldbase;
  bool found = false;
  for (int attempt = 0; word != 0 && attempt < ATTEMPTS; attempt++) {
    const struct link_map *previous = NULL, *module = loader_state()->r_map;
    for (size_t i = 0; i < MOST_MODULES && follows(module, previous, (word + 2) * sizeof word);
         i++) {
      const uintptr_t *bounds = (const uintptr_t *)module + word;
      uintptr_t start = bounds[0], end = bounds[1] + (bounds_give_size ? start : 0);
      if (address >= start && address < end) {
        *place = (struct module_place){module, start, end};
        found = true;
        if (start != loader)
          return true;
      }
      previous = module;
      if ((module = __atomic_load_n(&module->l_next, __ATOMIC_RELAXED)) == NULL)
        return found;
    }
  }
  return found;
}

static bool search(uintptr_t address, struct module_place *place) {
  if (_dl_find_object == NULL)
    return search_list(address, place);
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found) != 0)
    return false;
  *place = (struct module_place){found.dlfo_link_map, (uintptr_t)found.dlfo_map_start,
                                 (uintptr_t)found.dlfo_map_end};
  return true;
}

// The program and the loader may have gaps, and then `start` is that of a later segment.
static bool is_mapped(const struct module_place *place) {
  const uint32_t magic = ELFMAG0 | ELFMAG1 << 8 | ELFMAG2 << 16 | ELFMAG3 << 24;
  return place->module == loader_state()->r_map || sys_word_is(place->start, magic) ||
         (sys_can_read((uintptr_t)place->module, sizeof *place->module) &&
          place->module->l_addr == loader_state()->r_ldbase);
}

// dlclose unmaps a module before it takes it off the list. Meanwhile another thread may map code
// of its own there, and call us from it. Acquire: the state must be read before the list is.
bool module_search(uintptr_t address, struct module_place *place) {
  bool is_unloading = __atomic_load_n(&loader_state()->r_state, __ATOMIC_ACQUIRE) == RT_DELETE;
  // The second search shows that the header was not that of a module which has come since.
  return search(address, place) && (!is_unloading || (is_mapped(place) && search(address, place)));
}
