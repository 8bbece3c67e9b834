#include "alloc_hooks/next_allocator.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "alloc_hooks/hook.h"
#include "src/preload/os/loaded_elf.h"
#include "src/preload/tracker/call_stack.h"

#define MUSL_MARK "_dl_debug_addr"

static void free_before_start(void *block) {
  hooks_start();
  next.free(block);
}

static void hosts_free_before_start(void *block) {
  hooks_start();
  next.hosts_free(block);
}

struct next_allocator next = {.free = free_before_start, .hosts_free = hosts_free_before_start};

static void *(*unknown_malloc)(size_t), *(*unknown_calloc)(size_t, size_t);

// An allocator that we do not know may build malloc on another entry point: see hook.h.
static void *call_unknown_malloc(size_t size) {
  return stay_on_stack(unknown_malloc(size));
}

static void *call_unknown_calloc(size_t count, size_t size) {
  return stay_on_stack(unknown_calloc(count, size));
}

static bool is_known_allocator(const struct link_map *module) {
  static const char *const marks[] = {
      "gnu_get_libc_version", "mallctl", "tc_malloc", "mi_malloc", "mtrace", MUSL_MARK};
  for (size_t i = 0; i < COUNT_OF(marks); i++)
    if (loaded_elf_any_version(module, marks[i]) != NULL)
      return true;
  return false;
}

// Before version 5.3, jemalloc's new calls malloc by name. That call can be told from others only
// in a library that holds nothing else.
static bool is_only_jemalloc(const struct link_map *module) {
  return strstr(module->l_name, "libjemalloc.so") != NULL;
}

static bool may_jump_to_new(const struct link_map *module) {
  return loaded_elf_symbol(module, "mallctl") != NULL ? is_only_jemalloc(module)
                                                      : is_known_allocator(module);
}

// glibc's checking allocator exports only versions that are not the default.
static const struct link_map *first_to_define(const char *name, const struct link_map *from,
                                              const struct link_map *until) {
  for (const struct link_map *module = from; module != until; module = module->l_next)
    if (loaded_elf_any_version(module, name) != NULL)
      return module;
  return NULL;
}

static const struct link_map *next_to_define(const char *name) {
  return first_to_define(name, loaded_elf_self()->l_next, NULL);
}

static void *definition_in(const struct link_map *module, const char *name) {
  if (module == NULL)
    return NULL;
  const Elf64_Sym *symbol = loaded_elf_symbol(module, name);
  return loaded_elf_address(module, symbol != NULL ? symbol : loaded_elf_any_version(module, name));
}

void *first_definition(const char *name) {
  return definition_in(first_to_define(name, loaded_elf_first(), NULL), name);
}

// If libc was loaded ahead of us, nobody calls our hooks; but they must not hold NULL.
static void *next_definition(const char *name) {
  const struct link_map *module = next_to_define(name);
  return module != NULL ? definition_in(module, name) : first_definition(name);
}

// Stops the loader from binding later look-ups to hooks that have nothing to forward to. A C++
// plugin of a C program then gets the operators that it would get without us, and dlsym does not
// find a jemalloc that is not there. The loader passes over a symbol whose value is 0.
static void withdraw_exports(const char *const *names, size_t count) {
  const Elf64_Sym *symbols[OPERATOR_COUNT + 8];
  uintptr_t low = UINTPTR_MAX, high = 0;
  for (size_t i = 0; i < count; i++) {
    symbols[i] = loaded_elf_symbol(loaded_elf_self(), names[i]);
    low = min_u64(low, (uintptr_t)symbols[i] & -getauxval(AT_PAGESZ));
    high = max_u64(high, (uintptr_t)(symbols[i] + 1));
  }
  // The library is linked so that no code shares these pages.
  if (count == 0 || SYS(mprotect, low, high - low, PROT_READ | PROT_WRITE) != 0)
    return;
  for (size_t i = 0; i < count; i++)
    ((Elf64_Sym *)symbols[i])->st_value = 0;
  SYS(mprotect, low, high - low, PROT_READ);
}

struct absent_names {
  const char *names[OPERATOR_COUNT + 8];
  size_t count;
};

static const struct link_map *optional(const char *name, struct absent_names *absent) {
  const struct link_map *module = next_to_define(name);
  if (module == NULL)
    absent->names[absent->count++] = name;
  return module;
}

// A module that has seen a weak reference bound to our hook may bind its call only later.
static void keep_exported(const struct imported_call *call, void *context) {
  struct absent_names *absent = context;
  for (size_t i = 0; call->is_weak && i < absent->count; i++)
    if (strcmp(absent->names[i], call->name) == 0)
      absent->names[i] = absent->names[--absent->count];
}

static void find_operators(struct absent_names *absent) {
#define OPERATOR_NAME(name) #name,
  static const char *const names[] = {EACH_OPERATOR(OPERATOR_NAME)};
  for (size_t i = 0; i < OPERATOR_COUNT; i++) {
    const struct link_map *module = optional(names[i], absent);
    if (module == NULL)
      continue;
    struct next_operator *form = &next.operators[i];
    bool counts = loaded_elf_symbol(module, "malloc") != NULL;
    operator_function *definition = definition_in(module, names[i]);
    *(counts ? &form->counted : &form->forwarded) = definition;
    bool is_new = strncmp(names[i], "_Zn", 3) == 0, is_aligned = strstr(names[i], "align") != NULL;
    if (!counts || !is_new || (!is_aligned && may_jump_to_new(module)))
      operator_targets[i] = definition;
  }
}

// musl builds these on malloc and aligned_alloc.
static void note_layered_functions(const struct link_map *musl) {
  static const char *const names[] = {"calloc", "posix_memalign", "memalign", "valloc"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const Elf64_Sym *symbol = loaded_elf_symbol(musl, names[i]);
    if (symbol != NULL)
      call_stack_note_allocator(musl->l_addr + symbol->st_value, symbol->st_size);
  }
}

#define FIND_REQUIRED(name) next.name = next_definition(#name)
#define FIND_OPTIONAL(name) next.name = definition_in(optional(#name, &absent), #name)

void next_allocator_find(void) {
  FIND_REQUIRED(malloc);
  FIND_REQUIRED(free);
  FIND_REQUIRED(calloc);
  FIND_REQUIRED(realloc);
  FIND_REQUIRED(posix_memalign);
  FIND_REQUIRED(aligned_alloc);
  FIND_REQUIRED(memalign);
  FIND_REQUIRED(valloc);
  FIND_REQUIRED(pvalloc);
  FIND_REQUIRED(malloc_usable_size);

  const struct link_map *allocator = next_to_define("malloc");
  if (allocator != NULL && !is_known_allocator(allocator)) {
    unknown_malloc = definition_in(allocator, "malloc");
    next.malloc = call_unknown_malloc;
  }
  const struct link_map *with_calloc = next_to_define("calloc");
  if (with_calloc != NULL && !is_known_allocator(with_calloc)) {
    unknown_calloc = next.calloc;
    next.calloc = call_unknown_calloc;
  }
  struct loaded_elf elf;
  if (allocator != NULL && is_only_jemalloc(allocator) &&
      loaded_elf_find(definition_in(allocator, "malloc"), &elf))
    call_stack_note_allocator(elf.start, elf.end - elf.start);
  if (allocator != NULL && loaded_elf_symbol(allocator, MUSL_MARK) != NULL)
    note_layered_functions(allocator);
  // A newer libc's must not be given the blocks of an allocator that lacks them.
  next.free_sized = definition_in(allocator, "free_sized");
  next.free_aligned_sized = definition_in(allocator, "free_aligned_sized");

  next.hosts_free = next.free;
  if (next_allocator_is_bypassed()) {
    next.free_sized = NULL, next.free_aligned_sized = NULL;
    next.hosts_free = first_definition("free");
    next.realloc_ahead = first_definition("realloc");
  }

  struct absent_names absent = {.count = 0};
  optional("pvalloc", &absent); // musl has none
  FIND_OPTIONAL(mallocx);
  FIND_OPTIONAL(rallocx);
  FIND_OPTIONAL(xallocx);
  FIND_OPTIONAL(dallocx);
  FIND_OPTIONAL(sdallocx);
  find_operators(&absent);
  for (const struct link_map *module = loaded_elf_first(); module != NULL; module = module->l_next)
    loaded_elf_each_call(module, keep_exported, &absent);
  withdraw_exports(absent.names, absent.count);
}

bool next_allocator_is_bypassed(void) {
  return first_to_define("malloc", loaded_elf_first(), loaded_elf_self()) != NULL;
}
