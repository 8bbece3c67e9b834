#include "src/preload/ledger/module_table.h"

#include <sys/auxv.h>

#include "src/preload/os/fork_order.h"
#include "src/preload/os/loaded_elf.h"
#include "src/preload/os/sys.h"
#include "src/preload/python/interpreter.h"

enum { LARGEST_RECORD = sizeof(struct wire_module) + WIRE_MAX_PATH, SPACE_STEP = 64 << 10 };

static void append(char *path, const char *text) {
  size_t length = strlen(path), added = strnlen(text, WIRE_MAX_PATH - 1 - length);
  memcpy(path + length, text, added);
  path[length + added] = '\0';
}

static char *write_hex(char *text, uintptr_t value) {
  for (int shift = (63 - __builtin_clzl(value | 1)) / 4 * 4; shift >= 0; shift -= 4)
    *text++ = "0123456789abcdef"[value >> shift & 15];
  return text;
}

// The kernel knows the absolute path, even if the host gave a relative one and has changed
// directory since.
static bool read_mapped_path(const struct loaded_elf *elf, char *path) {
  static const char folder[] = "/proc/self/map_files/", deleted[] = " (deleted)";
  uintptr_t page = getauxval(AT_PAGESZ);
  for (size_t i = 0; i < elf->segment_count; i++) {
    uintptr_t start = elf->module->l_addr + elf->segments[i].p_vaddr;
    if (elf->segments[i].p_type != PT_LOAD)
      continue;
    char link[sizeof folder + 2 * sizeof "0123456789abcdef"];
    memcpy(link, folder, sizeof folder);
    char *end = write_hex(link + strlen(folder), start & -page);
    *end++ = '-';
    *write_hex(end, round_up(start + elf->segments[i].p_filesz, page)) = '\0';
    long size = SYS(readlinkat, 0, link, path, WIRE_MAX_PATH - 1);
    if (size >= (long)sizeof deleted && strcmp(path + size - strlen(deleted), deleted) == 0)
      memset(path + size - strlen(deleted), 0, strlen(deleted));
    if (size > 0)
      return true;
  }
  return false;
}

// `path` arrives as zeros.
static void write_path(struct module_table *table, const struct loaded_elf *elf, char *path) {
  const struct link_map *module = elf->module;
  const char *name = module->l_name;
  if (module == loaded_elf_first()) {
    bool loader_is_program = getauxval(AT_BASE) == 0; // as in: ld.so ./server
    if (!table->confined && !loader_is_program &&
        SYS(readlinkat, 0, "/proc/self/exe", path, WIRE_MAX_PATH - 1) > 0)
      return;
    if (!table->confined && read_mapped_path(elf, path))
      return;
    name = getauxval(AT_EXECFN) != 0 ? (const char *)getauxval(AT_EXECFN) : "";
  }
  if (name[0] != '/' && module != table->vdso) {
    if (!table->confined && read_mapped_path(elf, path))
      return;
    if (!table->confined)
      SYS(getcwd, table->directory, sizeof table->directory);
    append(path, table->directory);
    append(path, "/");
  }
  append(path, strncmp(name, "./", 2) == 0 ? name + 2 : name);
}

// A plugin that is loaded again and again keeps one id, if its build id shows it to be the same.
static uint16_t earlier_id(const struct module_table *table, const struct wire_module *record) {
  size_t header = sizeof record->header;
  for (uint32_t id = table->count; id > 0 && record->build_id_size > 0; id--)
    if (table->records[id]->header.size == record->header.size &&
        memcmp((char *)table->records[id] + header, (const char *)record + header,
               record->header.size - header) == 0)
      return (uint16_t)id;
  return 0;
}

static uint16_t add_record(struct module_table *table, const struct loaded_elf *found) {
  if (table->space_left < LARGEST_RECORD) {
    table->space_left = 0;
    if ((table->space = sys_map(SPACE_STEP)) == NULL)
      return 0;
    order_for_fork();
    table->space_left = SPACE_STEP;
  }
  const struct link_map *module = found->module;
  struct wire_module *record = memset(table->space, 0, LARGEST_RECORD);
  record->start = found->start;
  record->end = found->end;
  record->bias = module->l_addr;
  record->is_executable = module == loaded_elf_first();
  record->build_id_size = (uint8_t)loaded_elf_build_id(found, record->build_id, WIRE_MAX_BUILD_ID);
  record->time = record->build_id_size == 0 ? sys_now() : 0;
  write_path(table, found, record->path);
  size_t size = round_up(sizeof *record + strlen(record->path) + 1, WIRE_ALIGNMENT);
  record->header = (struct wire_header){WIRE_MODULE, (uint16_t)size, table->count + 1};

  uint16_t earlier = earlier_id(table, record);
  if (earlier != 0 || table->count == WIRE_MAX_MODULES)
    return earlier;
  table->space_left -= size;
  order_for_fork();
  table->space += size;
  table->records[table->count + 1] = record;
  order_for_fork();
  return (uint16_t)++table->count;
}

static uint16_t identify(struct module_table *table, uintptr_t address) {
  struct ledger_entry watch = {.address = (uintptr_t)loaded_elf_containing((void *)address)};
  if (watch.address == 0)
    return 0;
  const struct ledger_entry *known = ledger_find(table->ledger, watch.address);
  if (known != NULL)
    watch = *known;
  struct loaded_elf found;
  if (watch.module == 0 && loaded_elf_find((void *)address, &found)) {
    if ((watch.module = add_record(table, &found)) == 0 || !ledger_put(table->ledger, &watch))
      return 0;
    interpreter_consider(&found); // only now that its unloading will be noticed
  }
  return (uint16_t)watch.module;
}

void module_table_add_loaded(struct module_table *table) {
  SYS(getcwd, table->directory, sizeof table->directory);
  // Asked only at start-up, since getauxval sets errno if there is no vDSO.
  table->vdso = loaded_elf_containing((void *)getauxval(AT_SYSINFO_EHDR));
  table->loader = getauxval(AT_BASE);
  identify(table, getauxval(AT_ENTRY));
  for (const struct link_map *module = loaded_elf_first(); module != NULL; module = module->l_next)
    identify(table, (uintptr_t)module->l_ld);
}

// Other modules may lie between the loader's segments.
static bool surely_holds(const struct module_table *table, const struct wire_module *module,
                         uint64_t address) {
  return address >= module->start && address < module->end && module->start != table->loader;
}

void module_table_identify(struct module_table *table, const uint64_t *frames, size_t depth,
                           uint16_t *ids) {
  uint16_t id = 0;
  for (size_t i = 0; i < depth; i++) {
    if (frames[i] & WIRE_SCRIPT_BIT)
      id = 0;
    else if (id == 0 || !surely_holds(table, table->records[id], frames[i]))
      id = identify(table, frames[i]);
    ids[i] = id;
  }
}
