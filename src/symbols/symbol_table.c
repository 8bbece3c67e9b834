#include "src/symbols/symbol_table.h"

#include <string.h>

static void add_symbol(struct symbol_table *table, Elf *elf, const GElf_Sym *entry,
                       const char *name, bool complete) {
  int type = GELF_ST_TYPE(entry->st_info);
  if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
    return;
  size_t index = table->symbols.count;
  GElf_Shdr section;
  if (entry->st_size > 0) {
    range_table_add(&table->sized, entry->st_value, entry->st_value + entry->st_size, index);
  } else if (complete && name[0] != '$' && name[0] != '\0' && // $x marks code on aarch64
             gelf_getshdr(elf_getscn(elf, entry->st_shndx), &section) != NULL &&
             (section.sh_flags & SHF_EXECINSTR)) {
    range_table_add(&table->labels, entry->st_value, section.sh_addr + section.sh_size, index);
  } else {
    return;
  }
  ARRAY_ADD(table->symbols, (struct symbol){name, GELF_ST_BIND(entry->st_info) != STB_LOCAL});
}

bool symbol_table_add(struct symbol_table *table, Elf *elf, unsigned type) {
  GElf_Shdr header = {0};
  Elf_Scn *section = elf_nextscn(elf, NULL);
  while (section != NULL && (gelf_getshdr(section, &header) == NULL || header.sh_type != type))
    section = elf_nextscn(elf, section);
  Elf_Data *entries = elf_getdata(section, NULL);
  Elf_Data *strings = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
  if (entries == NULL || strings == NULL || strings->d_buf == NULL || strings->d_size == 0)
    return false;
  const char *names = strings->d_buf;
  if (names[strings->d_size - 1] != '\0')
    return false;
  // A label reaches to the next symbol only if no local symbols were stripped from between them.
  bool has_locals = false;
  GElf_Sym entry;
  for (int i = 1; !has_locals && gelf_getsym(entries, i, &entry) != NULL; i++)
    has_locals = entry.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC);
  for (int i = 1; gelf_getsym(entries, i, &entry) != NULL; i++)
    if (entry.st_shndx != SHN_UNDEF && entry.st_shndx != SHN_ABS && entry.st_name != 0 &&
        entry.st_name < strings->d_size)
      add_symbol(table, elf, &entry, names + entry.st_name, has_locals);
  return true;
}

void symbol_table_sort(struct symbol_table *table) {
  range_table_sort(&table->sized);
  range_table_sort(&table->labels);
  // End each label at the next symbol of either kind.
  size_t next_sized = 0, next_label = 0;
  ARRAY_EACH(label, table->labels) {
    while (next_sized < table->sized.count && table->sized.items[next_sized].start < label->start)
      next_sized++;
    while (next_label < table->labels.count &&
           table->labels.items[next_label].start <= label->start)
      next_label++;
    if (next_sized < table->sized.count)
      label->end = min_u64(label->end, table->sized.items[next_sized].start);
    if (next_label < table->labels.count)
      label->end = min_u64(label->end, table->labels.items[next_label].start);
  }
  range_table_sort(&table->labels);
}

void symbol_table_free(struct symbol_table *table) {
  free(table->sized.items);
  free(table->labels.items);
  free(table->symbols.items);
  *table = (struct symbol_table){0};
}

// Lower is better: public before local, current before kept for old programs (one @), then by
// leading underscores, then by length.
static uint64_t obscurity(const struct symbol *symbol) {
  const char *name = symbol->name;
  if (strcmp(name, "main") == 0)
    return 0;
  size_t length = strcspn(name, "@");
  bool outdated = name[length] == '@' && name[length + 1] != '@';
  return (uint64_t)!symbol->exported << 62 | (uint64_t)outdated << 61 |
         min_u64(strspn(name, "_"), 255) << 48 | length;
}

struct choice {
  const struct symbol_table *table;
  const struct symbol *best;
  uint64_t start;
};

static void consider(const struct range *range, void *context) {
  struct choice *choice = context;
  const struct symbol *symbol = &choice->table->symbols.items[range->value];
  if (choice->best == NULL || range->start > choice->start ||
      obscurity(symbol) < obscurity(choice->best)) {
    choice->best = symbol;
    choice->start = range->start;
  }
}

struct symbol symbol_table_find(const struct symbol_table *table, uint64_t address) {
  struct choice choice = {.table = table};
  range_table_visit(&table->sized, address, consider, &choice);
  if (choice.best == NULL)
    range_table_visit(&table->labels, address, consider, &choice);
  return choice.best == NULL ? (struct symbol){0} : *choice.best;
}
