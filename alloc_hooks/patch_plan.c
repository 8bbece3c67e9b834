#include "alloc_hooks/patch_plan.h"

#include <string.h>

#include "alloc_hooks/entry_hooks.h"
#include "alloc_hooks/entry_search.h"
#include "alloc_hooks/hook.h"
#include "alloc_hooks/mapping_hooks.h"
#include "alloc_hooks/next_system.h"
#include "src/preload/patch/code_memory.h"
#include "src/preload/patch/stub.h"

enum { CODE = PROT_READ | PROT_EXEC };

static struct patch_plan plan;
static struct entry entries[MOST_PATCHES];
static struct code_range mappers[MOST_MAPPERS + 1];
static size_t mapper_count;

// Scratch, kept off the host's stack.
static struct entry_search search;
static struct stub stub;

static uintptr_t map_stubs(uintptr_t function, size_t count) {
  struct loaded_elf elf;
  if (!loaded_elf_find((void *)function, &elf))
    return 0;
  // A program's zeroed data may be larger than a stub's reach, and is never jumped to.
  uintptr_t end = min_u64(elf.end, max_u64(function, elf.start + STUB_REACH / 2));
  return code_map_near(elf.start, end, round_up(count * STUB_SIZE, 4096), STUB_REACH);
}

static enum wire_patch_outcome add_patch(struct stub_request *request, uintptr_t *space) {
  request->countdown = &tracker_sampler.countdown;
  request->bits = &tracker_bits;
  stub.address = *space;
  if (plan.count == MOST_PATCHES || !stub_make(request, &stub))
    return WIRE_PATCH_UNKNOWN_CODE;
  if (!code_write(stub.address, stub.code, sizeof stub.code, CODE))
    return WIRE_PATCH_NOT_WRITABLE;
  *space += STUB_SIZE;
  plan.patches[plan.count++] = stub.patch;
  return WIRE_PATCH_DONE;
}

// Beside entries with a prefix, a bare malloc may be a wrapper of one of them.
static bool is_basic(uintptr_t address) {
  bool any_prefix = false, bare = false;
  for (const struct entry_name *name = search.names; name < search.names + search.count; name++) {
    any_prefix |= name->has_prefix;
    if (name->address == address && name->shape->is_basic && name->has_prefix)
      return true;
    bare |= name->address == address && name->shape->is_basic;
  }
  return bare && !any_prefix && search.kind != WIRE_ALLOCATOR_UNKNOWN;
}

static enum wire_patch_outcome add_entry(const struct entry_name *name, uintptr_t *space) {
  for (const struct entry_name *earlier = search.names; earlier < name; earlier++)
    if (earlier->address == name->address)
      return WIRE_PATCH_DONE;
  const struct entry_shape *shape = name->shape;
  struct entry *entry = &entries[plan.count];
  struct stub_request request = {.function = name->address,
                                 .function_size = name->size,
                                 .handler = entry_hook_for(shape),
                                 .context = entry};
  if (shape->action == ENTRY_FREES && shape->block == 0) {
    request.test = STUB_IF_MARKED;
  } else if (is_basic(name->address)) {
    request.test = STUB_IF_DUE;
    request.handler = entry_hook_when_due;
  }
  enum wire_patch_outcome outcome = add_patch(&request, space);
  if (outcome == WIRE_PATCH_DONE) {
    *entry = (struct entry){stub.original, shape};
    plan.patches[plan.count - 1].only_frees = shape->action == ENTRY_FREES;
  }
  return outcome;
}

// All or none, since one unseen way to free would make every sample look like a leak.
static enum wire_patch_outcome add_found_entries(void) {
  if (search.count == 0 || search.overflowed)
    return WIRE_PATCH_NO_ENTRIES;
  size_t before = plan.count;
  uintptr_t space = map_stubs(search.names[0].address, search.count);
  enum wire_patch_outcome outcome = space == 0 ? WIRE_PATCH_NOT_WRITABLE : WIRE_PATCH_DONE;
  for (size_t i = 0; outcome == WIRE_PATCH_DONE && i < search.count; i++)
    outcome = add_entry(&search.names[i], &space);
  if (outcome != WIRE_PATCH_DONE)
    plan.count = before;
  return outcome;
}

static enum wire_patch_outcome add_executable(void) {
  enum wire_patch_outcome outcome = entry_search_executable(&search);
  memcpy(mappers, search.mappers, search.mapper_count * sizeof *mappers);
  mapper_count = search.mapper_count;
  return outcome == WIRE_PATCH_DONE ? add_found_entries() : outcome;
}

// At start-up an unknown malloc ahead of ours is most likely a wrapper, which calls ours.
static enum wire_patch_outcome add_library(bool came_late) {
  const struct link_map *module = loaded_elf_first()->l_next;
  while (loaded_elf_any_version(module, "malloc") == NULL) // ours ends the search
    module = module->l_next;
  if (module == loaded_elf_self())
    return WIRE_PATCH_NONE;
  entry_search_exports(&search, module);
  return came_late || search.kind != WIRE_ALLOCATOR_UNKNOWN ? add_found_entries() : WIRE_PATCH_NONE;
}

// Functions that are patched together, or not at all.
struct diversions {
  struct diversion {
    const char *name;
    uintptr_t function;
    size_t size;
    void *handler, **original;
  } items[16];
  size_t count;
};

// mmap64 is often another name for mmap.
static void divert(struct diversions *all, const struct link_map *module, const char *name,
                   void *handler, void **original) {
  const Elf64_Sym *symbol = loaded_elf_symbol(module, name);
  uintptr_t function = (uintptr_t)loaded_elf_address(module, symbol);
  for (size_t i = 0; i < all->count; i++)
    if (all->items[i].function == function)
      return;
  if (symbol != NULL)
    all->items[all->count++] =
        (struct diversion){name, function, symbol->st_size, handler, original};
}

static bool add_diversions(const struct diversions *all) {
  void *originals[COUNT_OF(all->items)];
  size_t before = plan.count;
  uintptr_t space = 0;
  const struct link_map *near = NULL;
  for (size_t i = 0; i < all->count; i++) {
    const struct diversion *one = &all->items[i];
    if (near != loaded_elf_containing((void *)one->function)) {
      near = loaded_elf_containing((void *)one->function);
      space = map_stubs(one->function, all->count);
    }
    struct stub_request request = {one->function, one->size, .handler = one->handler};
    if (space == 0 || add_patch(&request, &space) != WIRE_PATCH_DONE) {
      plan.count = before;
      return false;
    }
    plan.patches[plan.count - 1].only_frees = !next_system_hook_adds(one->name);
    originals[i] = stub.original;
  }
  for (size_t i = 0; i < all->count; i++)
    *all->items[i].original = originals[i];
  return true;
}

static struct diversions diversions; // kept off the host's stack

// The C library builds thrd_create on pthread_create.
static bool add_system_hooks(void) {
  static const struct system_hook hooks[] = {EACH_SYSTEM_HOOK(SYSTEM_HOOK)};
  _Static_assert(COUNT_OF(hooks) <= COUNT_OF(diversions.items), "there is room for all");
  for (const struct system_hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++)
    if (*hook->next != NULL && strcmp(hook->name, "thrd_create") != 0)
      divert(&diversions, loaded_elf_containing(*hook->next), hook->name,
             loaded_elf_function(loaded_elf_self(), hook->name), hook->next);
  if (!add_diversions(&diversions))
    return false;
  struct loaded_elf libc; // its own mappings now reach our hook too
  if (loaded_elf_find(first_definition("gnu_get_libc_version"), &libc))
    mappers[mapper_count++] = (struct code_range){libc.start, libc.end};
  return true;
}

// tcmalloc defines these, and makes the system calls itself. A module that can look for the next
// definition is taken for a wrapper, which calls ours. Any other is not patched: gcc lets the
// callers of a simple function keep values in registers that our hooks would change.
// Returns whether the calls will be seen.
static bool divert_if_ahead(const char *name) {
  const struct link_map *module = loaded_elf_first();
  while (module != loaded_elf_self() && loaded_elf_symbol(module, name) == NULL)
    module = module->l_next;
  if (module == loaded_elf_self())
    return true;
  bool is_tcmalloc = loaded_elf_symbol(module, "tc_malloc") != NULL ||
                     (module == search.module && search.kind == WIRE_ALLOCATOR_TCMALLOC);
  struct side_hook side = mapping_hook_for(MAPPER_AHEAD, name);
  if (is_tcmalloc)
    divert(&diversions, module, name, side.hook, side.original);
  return is_tcmalloc || loaded_elf_import(module, "dlsym") || loaded_elf_import(module, "dlvsym");
}

static bool add_mappers_ahead(void) {
  bool all_seen = true;
#define DIVERT_IF_AHEAD(name) all_seen &= divert_if_ahead(#name);
  EACH_MAPPING_HOOK(DIVERT_IF_AHEAD)
  return all_seen && add_diversions(&diversions);
}

static bool is_seen(enum wire_patch_outcome outcome) {
  return outcome == WIRE_PATCH_DONE || outcome == WIRE_PATCH_NOT_NEEDED;
}

static void set_outcome(enum wire_patch_outcome outcome, bool is_bypassed) {
  plan.hello_flags &= ~(WIRE_HELLO_PATCH_MASK << WIRE_HELLO_PATCH_SHIFT | WIRE_HELLO_OWN_ALLOCATOR);
  plan.hello_flags |= outcome << WIRE_HELLO_PATCH_SHIFT;
  if (outcome == WIRE_PATCH_NONE ? is_bypassed : !is_seen(outcome))
    plan.hello_flags |= WIRE_HELLO_OWN_ALLOCATOR;
}

const struct patch_plan *patch_plan_make(bool came_late) {
  static bool made;
  if (made)
    return &plan;
  made = true;
  enum wire_patch_outcome outcome = add_executable();
  plan.hello_flags = next_system_find_allocator();
  if (outcome != WIRE_PATCH_NONE)
    plan.hello_flags = search.kind << WIRE_HELLO_ALLOCATOR_SHIFT;
  enum wire_patch_outcome of_library = add_library(came_late);
  bool has_own = loaded_elf_symbol(loaded_elf_first(), "malloc") != NULL;
  if (!has_own && of_library != WIRE_PATCH_NONE && (outcome == WIRE_PATCH_NONE || is_seen(outcome)))
    outcome = of_library;
  set_outcome(outcome, next_allocator_is_bypassed());
  plan.allocator_patches = plan.count;
  plan.sees_mappings = came_late ? add_system_hooks() : add_mappers_ahead();
  return &plan;
}

static bool write_patches(bool only_frees) {
  for (const struct patch *patch = plan.patches; patch < plan.patches + plan.count; patch++)
    if (patch->only_frees == only_frees &&
        !code_write(patch->address, patch->jump, patch->size, CODE))
      return false;
  return true;
}

static void give_up(enum wire_patch_outcome why) {
  if (plan.allocator_patches > 0)
    set_outcome(why, true);
  plan.sees_mappings &= plan.count == plan.allocator_patches;
}

const struct patch_plan *patch_plan_apply(void) {
  patch_plan_make(false);
  plan.is_written = true;
  if (plan.count > 0 && sys_has_other_threads())
    give_up(WIRE_PATCH_THREADS_RAN);
  else if (!write_patches(true) || !write_patches(false))
    give_up(WIRE_PATCH_NOT_WRITABLE);
  return &plan;
}

bool patch_plan_is_allocators(const void *caller) {
  for (size_t i = 0; i < mapper_count; i++)
    if ((uintptr_t)caller > mappers[i].start && (uintptr_t)caller <= mappers[i].end)
      return true;
  return false;
}
