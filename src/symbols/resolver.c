#include "src/symbols/resolver.h"

#include "src/base/interner.h"
#include "src/common/hash.h"
#include "src/symbols/debug_info.h"
#include "src/symbols/fault_guard.h"

struct answer {
  size_t count;
  struct source_line lines[];
};

struct resolver {
  int fd;
  const struct stat *status;
  struct debug_search *search;
  const char *problem; // once set, no more is read
  bool has_debug_file, is_cut_short, lacked_memory;

  struct elf_file binary, debug, shared, embedded;
  struct symbol_table symbols;
  struct debug_info debug_info;
  struct function_names names;

  struct map answers; // by address; they point only into `strings`
  struct interner strings;
};

static const char DAMAGED[] = "is damaged";

static void load_symbols(struct resolver *resolver) {
  struct symbol_table *table = &resolver->symbols;
  // A binary that was stripped of its local symbols keeps a table, but the debug file's is whole.
  if (!symbol_table_add(table, resolver->debug.elf, SHT_SYMTAB) &&
      !symbol_table_add(table, resolver->binary.elf, SHT_SYMTAB)) {
    bool has_exports = symbol_table_add(table, resolver->binary.elf, SHT_DYNSYM) ||
                       symbol_table_add(table, resolver->debug.elf, SHT_DYNSYM);
    if (elf_file_open_embedded(&resolver->embedded, &resolver->binary))
      symbol_table_add(table, resolver->embedded.elf, SHT_SYMTAB);
    if (!has_exports) // even a stripped binary has those
      resolver->problem = "is damaged, or has had its section table removed";
  }
  symbol_table_sort(table);
}

static void load(void *context) {
  struct resolver *resolver = context;
  struct elf_file *source = &resolver->binary;
  elf_file_ran_out_of_memory();
  elf_file_open(source, resolver->fd, false);
  if (!elf_file_has_dwarf(source) && debug_file_open(resolver->search, source, &resolver->debug))
    source = &resolver->debug;
  resolver->has_debug_file = source == &resolver->debug;
  load_symbols(resolver);
  if (elf_file_has_dwarf(source) && elf_file_load_dwarf(source) &&
      debug_file_attach_shared(resolver->search, source, &resolver->shared))
    debug_info_index(&resolver->debug_info, source, &resolver->search->reader);
  if (resolver->debug_info.units.count > 0)
    resolver->problem = NULL;
  resolver->lacked_memory = elf_file_ran_out_of_memory();
}

// A write changes a file's time before its bytes, so checking the time after reading catches every
// write.
static bool read_safely(struct resolver *resolver, void (*work)(void *), void *context) {
  enum fault fault = fault_guard_run(work, context);
  resolver->is_cut_short = fault == FAULT_CUT_SHORT;
  if (fault != FAULT_NONE)
    resolver->problem = DAMAGED;
  struct stat now;
  if (resolver->fd >= 0 &&
      (fstat(resolver->fd, &now) != 0 || !same_contents(&now, resolver->status)))
    resolver->problem = "was overwritten after it was loaded";
  else if (elf_file_changed(&resolver->debug) || elf_file_changed(&resolver->shared))
    resolver->problem = "had its debug file overwritten while it was being read";
  return resolver->problem == NULL;
}

struct resolver *resolver_new(int fd, const struct stat *status, struct debug_search *search) {
  struct resolver *resolver = NEW(struct resolver);
  *resolver = (struct resolver){.fd = fd, .status = status, .search = search};
  resolver->names.strings = &resolver->strings;
  read_safely(resolver, load, resolver);
  return resolver;
}

static void close_file(void *file) {
  elf_file_close(file);
}

void resolver_free(struct resolver *resolver) {
  debug_info_free(&resolver->debug_info);
  symbol_table_free(&resolver->symbols);
  function_names_free(&resolver->names);
  struct elf_file *files[] = {&resolver->binary, &resolver->debug, &resolver->shared,
                              &resolver->embedded};
  for (size_t i = 0; i < COUNT_OF(files); i++)
    if (resolver->is_cut_short || fault_guard_run(close_file, files[i]) == FAULT_CUT_SHORT)
      elf_file_abandon(files[i]);
  map_free_items(&resolver->answers);
  interner_clear(&resolver->strings);
  free(resolver);
}

struct lookup {
  struct resolver *resolver;
  uint64_t address;
  size_t count;
  struct source_line *lines;
};

static void look_up(void *context) {
  struct lookup *lookup = context;
  struct resolver *resolver = lookup->resolver;
  struct symbol symbol = symbol_table_find(&resolver->symbols, lookup->address);
  lookup->count = debug_info_resolve(&resolver->debug_info, &resolver->names, lookup->address,
                                     symbol, lookup->lines);
  if (lookup->count == 0 && symbol.name != NULL) {
    lookup->lines[0] = (struct source_line){.file = ""};
    function_names_get(&resolver->names, NULL, symbol, &lookup->lines[0]);
    lookup->count = 1;
  }
}

size_t resolver_resolve(struct resolver *resolver, uint64_t address,
                        const struct source_line **lines) {
  struct answer *answer = map_find(&resolver->answers, hash_mix(address), NULL, NULL);
  if (answer == NULL) {
    struct source_line found[MAX_NESTING];
    struct lookup lookup = {resolver, address, .lines = found};
    if (resolver->problem != NULL || !read_safely(resolver, look_up, &lookup))
      return 0;
    answer = must_alloc(1, sizeof *answer + lookup.count * sizeof *found);
    answer->count = lookup.count;
    memcpy(answer->lines, found, lookup.count * sizeof *found);
    map_add(&resolver->answers, hash_mix(address), answer);
  }
  *lines = answer->lines;
  return answer->count;
}

bool resolver_has_debug_file(const struct resolver *resolver) {
  return resolver->has_debug_file;
}

const char *resolver_problem(const struct resolver *resolver) {
  return resolver->lacked_memory ? "could not be read in full: the collector ran out of memory"
                                 : resolver->problem;
}
