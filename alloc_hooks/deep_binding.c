// A plugin loaded with RTLD_DEEPBIND looks in its own dependencies first, and so finds the
// definitions of malloc, mmap and pthread_create there rather than our exports. So does dlsym on a
// library's handle.
//
// Before such a dlopen, each of those symbols is pointed at a hook that calls the same definition.
// The plugin gets the allocator that it would have got, from its constructors on; no code changes.
// Before any other dlopen only the functions that free are redirected, which is enough to keep a
// freed block from looking like a leak.
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "alloc_hooks/entry_hooks.h"
#include "alloc_hooks/entry_search.h"
#include "alloc_hooks/hook.h"
#include "alloc_hooks/mapping_hooks.h"
#include "alloc_hooks/next_system.h"
#include "src/preload/patch/code_memory.h"
#include "src/preload/tracker/mappings.h"
#include "src/preload/tracker/turn.h"

// clang-format off
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_SLOT(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) \
  EIGHT(X, 06) EIGHT(X, 07) EIGHT(X, 010) EIGHT(X, 011) EIGHT(X, 012) EIGHT(X, 013)
// clang-format on

enum { SLOTS = 0140 };

static struct slot {
  struct entry entry;
  entry_hook *hook;
} slots[SLOTS];
static size_t slots_used;
static struct entry_search search;

#define DEFINE_THUNK(n)                                                                            \
  static void *thunk_##n(ENTRY_PARAMETERS) {                                                       \
    return slots[n].hook(ENTRY_ARGUMENTS, &slots[n].entry);                                        \
  }
EACH_SLOT(DEFINE_THUNK)

// A switch, since a table would be relocated in every process.
static void *thunk_for(size_t slot) {
#define CHOOSE_THUNK(n)                                                                            \
  case n:                                                                                          \
    return thunk_##n;
  switch (slot) { EACH_SLOT(CHOOSE_THUNK) }
  return NULL;
}

// NULL if the slots have run out.
static void *hook_for(const struct entry_name *name) {
  size_t slot = 0;
  while (slot < slots_used && (uintptr_t)slots[slot].entry.original != name->address)
    slot++;
  if (slot == slots_used && slot < SLOTS)
    slots[slots_used++] =
        (struct slot){{(void *)name->address, name->shape}, entry_hook_for(name->shape)};
  return thunk_for(slot);
}

static int protection_of(const void *address) {
  struct loaded_elf elf = {0};
  loaded_elf_find(address, &elf);
  for (const Elf64_Phdr *part = elf.segments; part < elf.segments + elf.segment_count; part++)
    if (part->p_type == PT_LOAD &&
        (uintptr_t)address - elf.module->l_addr - part->p_vaddr < part->p_memsz)
      return PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
             (part->p_flags & PF_X ? PROT_EXEC : 0);
  return PROT_NONE;
}

static bool point_at(const struct link_map *module, const Elf64_Sym *symbol, const void *hook) {
  uint64_t value = (uintptr_t)hook - module->l_addr;
  int protection = protection_of(symbol);
  atomic_thread_fence(memory_order_release); // whoever finds the hook finds its original set
  return hook != NULL && protection != PROT_NONE &&
         code_write((uintptr_t)&symbol->st_value, &value, sizeof value, protection);
}

static bool redirect(bool frees) {
  for (const struct entry_name *name = search.names; name < search.names + search.count; name++) {
    // A block from a private name, such as tc_malloc, is not sampled: its caller may already be
    // bound to the matching free, past our hook.
    if ((name->shape->action == ENTRY_FREES) != frees || (!frees && name->is_private))
      continue;
    if (!point_at(search.module, name->exported, hook_for(name)))
      return false;
  }
  return true;
}

// The search ends at libc, before any module that could be unloaded.
static bool redirect_allocators(bool frees) {
  bool done = true;
  for (const struct link_map *module = loaded_elf_self()->l_next; module != NULL;
       module = module->l_next) {
    if (loaded_elf_symbol(module, "malloc") == NULL)
      continue;
    entry_search_exports(&search, module);
    done &= search.kind == WIRE_ALLOCATOR_UNKNOWN || redirect(frees);
    if (search.kind == WIRE_ALLOCATOR_GLIBC)
      break;
  }
  return done;
}

// A plugin that was built on an older C library asks for an older version of the same function.
static bool redirect_versions(const struct link_map *module, const char *name, const void *function,
                              const void *hook) {
  for (const Elf64_Sym *symbol = loaded_elf_any_version(module, name); symbol != NULL;
       symbol = loaded_elf_next_version(module, name, symbol))
    if (loaded_elf_address(module, symbol) == function && !point_at(module, symbol, hook))
      return false;
  return true;
}

// Before glibc 2.34 the functions on threads are in libpthread, which is never unloaded.
static const struct link_map *c_library_with(const char *name) {
  for (const struct link_map *module = loaded_elf_self()->l_next; module != NULL;
       module = module->l_next) {
    if (loaded_elf_symbol(module, "gnu_get_libc_version") != NULL)
      return loaded_elf_symbol(module, name) != NULL ? module : NULL;
    if (loaded_elf_any_version(module, "__pthread_key_create") != NULL &&
        loaded_elf_symbol(module, name) != NULL)
      return module;
  }
  return NULL;
}

// Our export for a thread's function will do only if it leads straight to the C library's.
static bool redirect_system(bool frees) {
  static const struct system_hook hooks[] = {EACH_SYSTEM_HOOK(SYSTEM_HOOK)};
  bool done = true;
  for (const struct system_hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
    const struct link_map *module = c_library_with(hook->name);
    if (module == NULL || next_system_hook_adds(hook->name) == frees)
      continue;
    void *function = loaded_elf_function(module, hook->name);
    struct side_hook side = mapping_hook_for(MAPPER_IN_LIBC, hook->name);
    if (side.hook != NULL)
      *side.original = function;
    else if (function == *hook->next)
      side.hook = loaded_elf_function(loaded_elf_self(), hook->name);
    done &= side.hook == NULL || redirect_versions(module, hook->name, function, side.hook);
  }
  return done;
}

static bool redirect_all(bool frees) {
  return redirect_allocators(frees) && (!mappings_are_tracked() || redirect_system(frees));
}

// A second thread waits for the first, but not for ever: it may be in a child of fork.
static bool redirect_once(bool frees) {
  enum { NOT_YET, UNDER_WAY, DONE, FAILED };
  static _Atomic uint32_t states[2];
  _Atomic uint32_t *state = &states[frees];
  uint32_t expected = NOT_YET;
  if (atomic_compare_exchange_strong(state, &expected, UNDER_WAY))
    *state = redirect_all(frees) ? DONE : FAILED;
  for (int i = 0; i < 100 && *state == UNDER_WAY; i++)
    sys_wait(state, UNDER_WAY, MILLISECOND);
  return *state == DONE;
}

static void *(*_Atomic next_dlopen)(const char *, int);

OUT_OF_LINE static void prepare(const char *path, int flags) {
  int saved_errno = errno;
  hooks_start();
  // Before glibc 2.34 it is in libdl, which may come with a plugin and go with it.
  void *found = NULL;
  for (const struct link_map *module = loaded_elf_self()->l_next; module != NULL && found == NULL;
       module = module->l_next)
    found = loaded_elf_function(module, "dlopen");
  next_dlopen = found;
  bool passes_our_exports = (flags & RTLD_DEEPBIND) || (path != NULL && strstr(path, "libc.so"));
  if (path != NULL && tracker_recorder() != NULL && redirect_once(true) && passes_our_exports)
    redirect_once(false);
  errno = saved_errno;
}

// Ends in a jump, because dlopen finds $ORIGIN and the search path by its return address.
EXPORT void *dlopen(const char *path, int flags) {
  prepare(path, flags);
  return next_dlopen == NULL ? NULL : next_dlopen(path, flags);
}
