#include "src/symbols/debug_info.h"

#include <dwarf.h>

#include "src/base/interner.h"
#include "src/symbols/split_units.h"

// Most functions are at the top of a unit or in a namespace, and most entries are inside types and
// functions. So a unit is first read shallowly, and in full only if an address is not found.
enum unit_state { UNIT_UNREAD, UNIT_SHALLOW, UNIT_FULL };

struct debug_unit {
  Dwarf_Die head; // has the line table
  Dwarf_Die body; // has the functions: the head again, unless the unit is split
  enum unit_state state;
  struct split_files *split;
  ARRAY(Dwarf_Die) functions;
  range_table function_ranges;
  uint64_t discarded_end; // the lines of code that the linker dropped lie below this address
};

// Returns the end of the longest range that the linker has dropped, by moving it to address 0.
static uint64_t add_ranges(range_table *table, Dwarf_Die *die, uint64_t value) {
  Dwarf_Addr base, start, end, discarded_end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
    if (start > 1)
      range_table_add(table, start, end, value);
    else
      discarded_end = max_u64(discarded_end, end);
  }
  return discarded_end;
}

// .debug_aranges is no help: clang omits it, so in a mixed binary it covers only some units.
void debug_info_index(struct debug_info *info, const struct elf_file *file,
                      const struct credentials *reader) {
  info->reader = reader;
  info->fd = file->fd;
  Dwarf_CU *unit = NULL;
  Dwarf_Die head;
  uint8_t type;
  while (dwarf_get_units(file->dwarf, unit, &unit, NULL, &type, &head, NULL) == 0) {
    if (type != DW_UT_compile && type != DW_UT_skeleton)
      continue;
    uint64_t discarded_end = add_ranges(&info->unit_ranges, &head, info->units.count);
    ARRAY_ADD(info->units, (struct debug_unit){
                               .head = head,
                               .body = head,
                               .split = type == DW_UT_skeleton ? NEW(struct split_files) : NULL,
                               .discarded_end = discarded_end,
                           });
  }
  range_table_sort(&info->unit_ranges);
}

void debug_info_free(struct debug_info *info) {
  ARRAY_EACH(unit, info->units) {
    if (unit->split != NULL)
      split_files_free(unit->split);
    free(unit->split);
    free(unit->functions.items);
    free(unit->function_ranges.items);
  }
  free(info->units.items);
  free(info->unit_ranges.items);
  *info = (struct debug_info){0};
}

static void add_functions(struct debug_unit *unit, Dwarf_Die *parent, int depth) {
  Dwarf_Die die;
  for (int end = dwarf_child(parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram &&
        (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
      uint64_t discarded_end = add_ranges(&unit->function_ranges, &die, unit->functions.count);
      unit->discarded_end = max_u64(unit->discarded_end, discarded_end);
      ARRAY_ADD(unit->functions, die);
    }
    if (depth < MAX_NESTING &&
        (unit->state == UNIT_FULL || tag == DW_TAG_namespace || tag == DW_TAG_module))
      add_functions(unit, &die, depth + 1);
  }
}

static void read_further(const struct debug_info *info, struct debug_unit *unit) {
  Dwarf_Die body;
  if (unit->state == UNIT_UNREAD && unit->split != NULL &&
      split_unit_open(unit->split, info->reader, info->fd, &unit->head, &body))
    unit->body = body;
  unit->state++;
  unit->functions.count = unit->function_ranges.count = 0;
  add_functions(unit, &unit->body, 0);
  range_table_sort(&unit->function_ranges);
}

static Dwarf_Die *find_function(const struct debug_info *info, struct debug_unit *unit,
                                uint64_t address) {
  for (;; read_further(info, unit)) {
    const struct range *range = range_table_find(&unit->function_ranges, address);
    if (range != NULL)
      return &unit->functions.items[range->value];
    if (unit->state == UNIT_FULL)
      return NULL;
  }
}

// Finds the call below `scope`, through any blocks, that was inlined at `address`.
static bool find_inlined(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *call) {
  Dwarf_Die die;
  for (int end = dwarf_child(scope, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    int tag = dwarf_tag(&die);
    if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
      *call = die;
      return true;
    }
    // A block's own ranges are not checked: compilers leave them out, or leave parts out.
    if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
        depth < MAX_NESTING && find_inlined(&die, address, depth + 1, call))
      return true;
  }
  return false;
}

static const char *full_path(struct interner *strings, struct debug_unit *unit, const char *file) {
  if (file == NULL)
    return "";
  Dwarf_Attribute attribute;
  const char *folder = dwarf_formstring(dwarf_attr(&unit->head, DW_AT_comp_dir, &attribute));
  size_t length = folder == NULL ? 0 : strlen(folder);
  if (file[0] == '/' || length == 0 || (strncmp(file, folder, length) == 0 && file[length] == '/'))
    return intern(strings, file);
  return intern_and_free(strings, must_format("%s/%s", folder, file));
}

static void place_of_address(struct interner *strings, struct debug_unit *unit, uint64_t address,
                             struct source_line *line) {
  // libdw sorts the lines of dropped code in among the others, where they cannot be told apart.
  Dwarf_Line *row = address < unit->discarded_end ? NULL : dwarf_getsrc_die(&unit->head, address);
  line->file = full_path(strings, unit, dwarf_linesrc(row, NULL, NULL));
  if (dwarf_lineno(row, &line->line) != 0)
    line->line = 0;
}

static void place_of_call(struct interner *strings, struct debug_unit *unit, Dwarf_Die *call,
                          struct source_line *line) {
  Dwarf_Attribute attribute;
  Dwarf_Word file, number;
  Dwarf_Files *files;
  bool has_file = dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
                  dwarf_getsrcfiles(&unit->head, &files, NULL) == 0;
  line->file = full_path(strings, unit, has_file ? dwarf_filesrc(files, file, NULL, NULL) : NULL);
  bool has_line = dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0;
  line->line = has_line ? (int)number : 0;
}

size_t debug_info_resolve(struct debug_info *info, struct function_names *names, uint64_t address,
                          struct symbol symbol, struct source_line lines[MAX_NESTING]) {
  const struct range *range = range_table_find(&info->unit_ranges, address);
  if (range == NULL)
    return 0;
  struct debug_unit *unit = &info->units.items[range->value];
  Dwarf_Die chain[MAX_NESTING], *function = find_function(info, unit, address);
  size_t count = 1;
  if (function != NULL) {
    chain[0] = *function;
    while (count < MAX_NESTING && find_inlined(&chain[count - 1], address, 0, &chain[count]))
      count++;
  }
  place_of_address(names->strings, unit, address, &lines[0]);
  for (size_t i = 0; i + 1 < count; i++) {
    Dwarf_Die *call = &chain[count - 1 - i];
    function_names_get(names, call, (struct symbol){0}, &lines[i]);
    place_of_call(names->strings, unit, call, &lines[i + 1]);
  }
  function_names_get(names, function, symbol, &lines[count - 1]);
  bool trustworthy = unit->split == NULL || !split_files_changed(unit->split);
  return trustworthy && lines[count - 1].function[0] != '\0' ? count : 0;
}
