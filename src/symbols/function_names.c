#include "src/symbols/function_names.h"

#include <dwarf.h>

#include "src/base/interner.h"
#include "src/common/hash.h"
#include "src/symbols/demangle.h"

enum { MAX_HOPS = 16 }; // references can form a loop in a damaged file

// The children of an entry that have children themselves, in file order. DWARF has no links to
// parents, and without this each search for one would read the whole unit.
struct scope {
  ARRAY(Dwarf_Die) children;
};

void function_names_free(struct function_names *names) {
  struct scope *scope;
  MAP_EACH(scope, &names->scopes)
    free(scope->children.items);
  map_free_items(&names->scopes);
  map_clear(&names->demangled);
}

// Code refers to an abstract function, which may refer to the declaration inside its class.
static bool follow_origin(Dwarf_Die *die) {
  Dwarf_Attribute link;
  Dwarf_Die target;
  if (dwarf_attr(die, DW_AT_abstract_origin, &link) == NULL &&
      dwarf_attr(die, DW_AT_specification, &link) == NULL)
    return false;
  // libdw 0.188 looks in the wrong file for this form, the standard equivalent of
  // DW_FORM_GNU_ref_alt.
  if (link.form == DW_FORM_ref_sup4)
    link.form = DW_FORM_GNU_ref_alt;
  if (dwarf_formref_die(&link, &target) == NULL)
    return false;
  *die = target;
  return true;
}

static const char *text_of(const Dwarf_Die *entry, unsigned name) {
  Dwarf_Die die = *entry;
  Dwarf_Attribute attribute;
  for (int hops = 0; dwarf_attr(&die, name, &attribute) == NULL; hops++)
    if (hops == MAX_HOPS || !follow_origin(&die))
      return NULL;
  return dwarf_formstring(&attribute);
}

static struct scope *scope_of(struct function_names *names, Dwarf_Die *parent) {
  uint64_t hash = hash_mix((uintptr_t)parent->addr);
  struct scope *scope = map_find(&names->scopes, hash, NULL, NULL);
  if (scope == NULL) {
    scope = NEW(struct scope);
    map_add(&names->scopes, hash, scope);
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); end == 0; end = dwarf_siblingof(&child, &child))
      if (dwarf_haschildren(&child) > 0)
        ARRAY_ADD(scope->children, child);
  }
  return scope;
}

// Steps from `*outer` to its child that has `inner` below it, if there is one.
static bool step_towards(struct function_names *names, Dwarf_Die *outer, const Dwarf_Die *inner) {
  struct scope *scope = scope_of(names, outer);
  size_t low = 0, high = scope->children.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (scope->children.items[middle].addr < inner->addr)
      low = middle + 1;
    else
      high = middle;
  }
  if (low == 0)
    return false;
  Dwarf_Die next, *before = &scope->children.items[low - 1];
  if (dwarf_siblingof(before, &next) == 0 && next.addr <= inner->addr)
    return false;
  *outer = *before;
  return true;
}

static Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int hops = 0; hops < MAX_HOPS && follow_origin(&die); hops++)
    continue;
  return die;
}

static const char *own_name(Dwarf_Die *die) {
  const char *name = text_of(die, DW_AT_name);
  if (name != NULL)
    return name;
  return dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
}

// With LTO the language is that of the unit with the declaration, not of the one with the code.
static bool is_c(const Dwarf_Die *die) {
  enum { LANGUAGE_C17 = 0x2c }; // newer than some libdw headers
  Dwarf_Die declaration = declaration_of(*die), unit;
  int language = dwarf_srclang(dwarf_diecu(&declaration, &unit, NULL, NULL));
  return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
         language == DW_LANG_C11 || language == LANGUAGE_C17;
}

// "space::type::name", for the functions that a compiler gives no linkage name.
static char *scoped_name(struct function_names *names, Dwarf_Die *die, int detours_left) {
  Dwarf_Die declaration = declaration_of(*die), at, parent = {0};
  if (detours_left > 0 && dwarf_diecu(&declaration, &at, NULL, NULL) != NULL && !is_c(die))
    for (int depth = 0; depth < MAX_NESTING && step_towards(names, &at, &declaration); depth++)
      if (dwarf_tag(&at) != DW_TAG_lexical_block)
        parent = at;
  if (parent.addr == NULL)
    return must_copy_text(own_name(die));
  char *outer = scoped_name(names, &parent, detours_left - 1);
  char *name = must_format("%s::%s", outer, own_name(die));
  free(outer);
  return name;
}

static void use_symbol(struct function_names *names, const char *symbol, struct source_line *line) {
  line->system_name = intern(names->strings, symbol);
  if (strchr(line->system_name, '@') != NULL) {
    char *bare = must_copy_text(line->system_name);
    *strchr(bare, '@') = '\0';
    line->system_name = intern_and_free(names->strings, bare);
  }
  uint64_t hash = hash_mix((uintptr_t)line->system_name);
  line->function = map_find(&names->demangled, hash, NULL, NULL);
  if (line->function == NULL) {
    line->function = intern_and_free(names->strings, demangle(line->system_name));
    map_add(&names->demangled, hash, (void *)line->function);
  }
}

void function_names_get(struct function_names *names, Dwarf_Die *function, struct symbol symbol,
                        struct source_line *line) {
  const char *linkage = NULL, *name = NULL;
  if (function != NULL) {
    name = text_of(function, DW_AT_name);
    linkage = text_of(function, DW_AT_linkage_name);
    if (linkage == NULL)
      linkage = text_of(function, DW_AT_MIPS_linkage_name);
  }
  // A C function keeps its name from the source, unless that is a library's __strdup for strdup.
  bool keeps_name = name != NULL && is_c(function) && (linkage == NULL || !is_mangled(linkage));
  bool symbol_is_better =
      symbol.name != NULL && (!keeps_name || (name[0] == '_' && symbol.exported));
  if (linkage != NULL && !keeps_name)
    use_symbol(names, linkage, line);
  else if (symbol_is_better)
    use_symbol(names, symbol.name, line);
  else if (name != NULL)
    line->function = line->system_name =
        intern_and_free(names->strings, scoped_name(names, function, MAX_HOPS));
  else
    line->function = line->system_name = "";
}
