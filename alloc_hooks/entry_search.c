#include "alloc_hooks/entry_search.h"

#include <string.h>

#include "alloc_hooks/next_system.h"
#include "src/preload/patch/executable_file.h"

static void begin(struct entry_search *search, const struct link_map *module) {
  search->module = module;
  search->kind = WIRE_ALLOCATOR_UNKNOWN;
  search->count = search->prefix_count = search->mapper_count = 0;
  search->overflowed = false;
}

static void add_prefix(struct entry_search *search, const char *prefix, size_t length) {
  for (size_t i = 0; i < search->prefix_count; i++)
    if (search->prefix_lengths[i] == length && memcmp(search->prefixes[i], prefix, length) == 0)
      return;
  search->overflowed |= search->prefix_count == MOST_PREFIXES;
  if (!search->overflowed) {
    search->prefixes[search->prefix_count] = prefix;
    search->prefix_lengths[search->prefix_count++] = length;
  }
}

static void add_name(struct entry_search *search, const struct entry_shape *shape, bool has_prefix,
                     const Elf64_Sym *symbol, bool is_exported) {
  if (symbol == NULL || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
      (shape->needs_prefix && !has_prefix))
    return;
  search->overflowed |= search->count == MOST_ENTRY_NAMES;
  if (!search->overflowed)
    search->names[search->count++] =
        (struct entry_name){shape,           search->module->l_addr + symbol->st_value,
                            symbol->st_size, is_exported ? symbol : NULL,
                            has_prefix,      false};
}

static void add_exports(struct entry_search *search, const char *prefix, bool is_alias) {
  char name[sizeof "__libc_" + sizeof entry_shapes->name];
  size_t length = strlen(prefix);
  memcpy(name, prefix, length + 1);
  for (const struct entry_shape *shape = entry_shapes; shape < entry_shapes + entry_shape_count;
       shape++) {
    memcpy(name + length, shape->name, sizeof shape->name);
    size_t added = search->count;
    add_name(search, shape, !is_alias, loaded_elf_symbol(search->module, name), true);
    if (added < search->count)
      search->names[added].is_private = length > 0;
  }
}

void entry_search_exports(struct entry_search *search, const struct link_map *module) {
  begin(search, module);
  search->kind = next_system_allocator_in(module);
  add_exports(search, "", true);
  add_exports(search, "__libc_", true);
  if (search->kind == WIRE_ALLOCATOR_TCMALLOC || search->kind == WIRE_ALLOCATOR_MIMALLOC)
    add_exports(search, search->kind == WIRE_ALLOCATOR_TCMALLOC ? "tc_" : "mi_", false);
}

static bool ends_with(const char *name, size_t length, const char *end) {
  return length >= strlen(end) && strcmp(name + length - strlen(end), end) == 0;
}

// Most of a large program's names are mangled ones of C++ and Rust.
static bool is_scoped(const char *name) {
  return name[0] == '_' && (name[1] == 'R' || (name[1] == 'Z' && name[2] == 'N'));
}

// The linker may have dropped any entry that the program does not call, so inner names count too.
static void recognize(const char *name, __attribute__((unused)) const Elf64_Sym *symbol,
                      void *context) {
  struct entry_search *search = context;
  if (is_scoped(name))
    return;
  size_t length = strlen(name);
  if (ends_with(name, length, "sdallocx")) {
    add_prefix(search, name, length - strlen("sdallocx"));
  } else if (strstr(name, "jemalloc_prefork") != NULL ||
             strstr(name, "je_malloc_default") != NULL ||
             ends_with(name, length, "mallctlnametomib")) {
    search->kind = WIRE_ALLOCATOR_JEMALLOC;
    add_prefix(search, "je_", 3);
    add_prefix(search, "_rjem_", 6);
  } else if (strcmp(name, "tc_malloc") == 0 || strcmp(name, "TCMallocInternalMalloc") == 0) {
    search->kind = WIRE_ALLOCATOR_TCMALLOC;
    add_prefix(search, "tc_", 3);
  } else if (strncmp(name, "_mi_malloc_generic", 18) == 0 || strcmp(name, "mi_process_init") == 0) {
    search->kind = WIRE_ALLOCATOR_MIMALLOC;
    add_prefix(search, "mi_", 3);
  } else if (strcmp(name, "malloc") == 0) {
    add_prefix(search, "", 0);
  }
}

static bool maps_for_allocator(const char *name) {
  static const char *const parts[] = {"pages_map", "pages_commit", "pages_decommit", "unix_mmap",
                                      "_mi_prim_", "mi_os_",       "MmapSysAlloc"};
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    if (strstr(name, parts[i]) != NULL)
      return true;
  return false;
}

static void collect(const char *name, const Elf64_Sym *symbol, void *context) {
  struct entry_search *search = context;
  bool may_map = !is_scoped(name) || strncmp(name, "_ZN16Mmap", 9) == 0;
  if (may_map && search->mapper_count < MOST_MAPPERS && maps_for_allocator(name)) {
    uintptr_t start = search->module->l_addr + symbol->st_value;
    search->mappers[search->mapper_count++] = (struct code_range){start, start + symbol->st_size};
  }
  for (size_t i = 0; !is_scoped(name) && i < search->prefix_count; i++) {
    size_t length = search->prefix_lengths[i];
    if (strncmp(name, search->prefixes[i], length) != 0)
      continue;
    for (size_t j = 0; j < entry_shape_count; j++)
      if (name[length] == entry_shapes[j].name[0] && !strcmp(name + length, entry_shapes[j].name))
        add_name(search, &entry_shapes[j], length > 0, symbol, false);
  }
}

static enum wire_patch_outcome judge(const struct entry_search *search) {
  bool allocates = false, frees = false;
  for (size_t i = 0; i < search->count; i++) {
    allocates |= search->names[i].shape->action == ENTRY_ALLOCATES;
    frees |= search->names[i].shape->action == ENTRY_FREES;
  }
  return allocates && frees && !search->overflowed ? WIRE_PATCH_DONE : WIRE_PATCH_NO_ENTRIES;
}

static enum wire_allocator named_in_messages(const struct executable_file *file) {
  return executable_file_mentions(file, "<jemalloc>")   ? WIRE_ALLOCATOR_JEMALLOC
         : executable_file_mentions(file, "TCMALLOC_")  ? WIRE_ALLOCATOR_TCMALLOC
         : executable_file_mentions(file, "mimalloc: ") ? WIRE_ALLOCATOR_MIMALLOC
                                                        : WIRE_ALLOCATOR_UNKNOWN;
}

// C and C++ export the entries that they share with libc and libstdc++. Rust calls others.
static enum wire_patch_outcome search_stripped(struct entry_search *search,
                                               const struct executable_file *file,
                                               bool exports_malloc) {
  bool may_be_rust = loaded_elf_import(search->module, "_Unwind_Backtrace") != NULL &&
                     loaded_elf_import(search->module, "__xpg_strerror_r") != NULL;
  enum wire_allocator kind = WIRE_ALLOCATOR_UNKNOWN;
  if ((!exports_malloc && !may_be_rust) || (kind = named_in_messages(file)) == 0)
    return WIRE_PATCH_NONE;
  if (exports_malloc)
    entry_search_exports(search, search->module);
  search->kind = kind;
  if (executable_file_mentions(file, "/rustc") || executable_file_mentions(file, "RUST_BACKTRACE"))
    return executable_file_mentions(file, "heapprof_api_v1") ? WIRE_PATCH_NOT_NEEDED
                                                             : WIRE_PATCH_STRIPPED_RUST;
  return exports_malloc ? judge(search) : WIRE_PATCH_NONE;
}

enum wire_patch_outcome entry_search_executable(struct entry_search *search) {
  const struct link_map *executable = loaded_elf_first();
  begin(search, executable);
  bool exports_malloc = loaded_elf_symbol(executable, "malloc") != NULL;
  struct loaded_elf loaded;
  struct executable_file file;
  // Each of the allocators calls madvise, which few other programs do, so the file of a program
  // that does not is never read. CPython's own mimalloc serves only its objects, which have hooks
  // of their own.
  if ((!exports_malloc && (loaded_elf_symbol(executable, "Py_IsInitialized") != NULL ||
                           loaded_elf_import(executable, "madvise") == NULL)) ||
      !loaded_elf_find(executable->l_ld, &loaded) || !executable_file_open(&file, &loaded))
    return WIRE_PATCH_NONE;
  enum wire_patch_outcome outcome = WIRE_PATCH_NONE;
  if (!executable_file_each_function(&file, recognize, search)) {
    outcome = search_stripped(search, &file, exports_malloc);
  } else if (search->kind != WIRE_ALLOCATOR_UNKNOWN) {
    executable_file_each_function(&file, collect, search);
    outcome = judge(search);
  }
  executable_file_close(&file);
  return outcome;
}
