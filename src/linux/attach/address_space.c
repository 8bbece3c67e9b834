#include "src/linux/attach/address_space.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "src/base/files.h"
#include "src/base/text.h"

enum { MOST_SEGMENTS = 32, MOST_DYNAMIC = 256, LONGEST_CHAIN = 4096, VERSION_HIDDEN = 0x8000 };

static void read_regions(struct address_space *space) {
  char *maps = file_text(space->target->folder, "maps", (size_t)1 << 30);
  for (char *rest = maps; rest != NULL;) {
    const char *line = strsep(&rest, "\n");
    struct region region;
    char access[5];
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &region.start,
               &region.end, access, &region.offset, &region.inode, &path_at) != 5)
      continue;
    region.is_code = access[2] == 'x';
    region.path = must_copy_text(line + path_at);
    ARRAY_ADD(space->regions, region);
  }
  free(maps);
}

static enum module_role role_of(const char *path) {
  static const struct {
    const char *start;
    enum module_role role;
  } names[] = {{"ld-musl", MODULE_MUSL}, {"ld-linux", MODULE_LOADER},
               {"ld-2.", MODULE_LOADER}, {"libc.so.6", MODULE_LIBC},
               {"libc-2.", MODULE_LIBC}, {"libpthread", MODULE_LIBC}};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (starts_with(basename(path), names[i].start))
      return names[i].role;
  return strstr(path, "musl/libc.so") != NULL ? MODULE_MUSL : MODULE_OTHER;
}

// Only files with code are looked at: reading a device's mapping may have effects.
static void find_modules(struct address_space *space) {
  const struct region *end = space->regions.items + space->regions.count;
  ARRAY_EACH(first, space->regions) {
    if (first->offset != 0 || (first->inode == 0 && strcmp(first->path, "[vdso]") != 0))
      continue;
    struct remote_module module = {first->start, first->end, *first, role_of(first->path)};
    bool has_code = first->is_code;
    for (const struct region *next = first + 1; first->inode != 0 && next < end; next++) {
      if (next->inode != 0 && (next->inode != first->inode || next->offset == 0))
        break;
      module.end = next->inode != 0 ? next->end : module.end;
      has_code |= next->inode != 0 && next->is_code;
    }
    if (has_code)
      ARRAY_ADD(space->modules, module);
  }
}

static uint64_t auxiliary_value(const struct target *target, uint64_t type) {
  char *bytes = NULL;
  size_t size = 0;
  uint64_t value = 0;
  if (file_load(target->folder, "auxv", 1 << 16, &bytes, &size) != 0)
    return 0;
  for (size_t i = 0; i < size / sizeof(Elf64_auxv_t); i++)
    if (((Elf64_auxv_t *)bytes)[i].a_type == type)
      value = ((Elf64_auxv_t *)bytes)[i].a_un.a_val;
  free(bytes);
  return value;
}

void address_space_read(struct address_space *space, const struct target *target) {
  *space = (struct address_space){.target = target};
  read_regions(space);
  find_modules(space);
  space->executable = address_space_module(space, auxiliary_value(target, AT_ENTRY));
  ARRAY_EACH(module, space->modules) {
    space->has_loader |= module->role == MODULE_LOADER;
    space->has_musl |= module->role == MODULE_MUSL;
    // Copies that dlmopen has loaded lie below the first.
    if (module->role == MODULE_LIBC && remote_symbol(target, module->start, "gnu_get_libc_version"))
      space->libc = module;
  }
}

void address_space_free(struct address_space *space) {
  ARRAY_EACH(region, space->regions)
    free(region->path);
  free(space->regions.items);
  free(space->modules.items);
}

const struct region *address_space_region(const struct address_space *space, uint64_t address) {
  ARRAY_EACH(region, space->regions)
    if (address >= region->start && address < region->end)
      return region;
  return NULL;
}

const struct remote_module *address_space_module(const struct address_space *space,
                                                 uint64_t address) {
  ARRAY_EACH(module, space->modules)
    if (address >= module->start && address < module->end)
      return module;
  return NULL;
}

struct symbol_tables {
  uint64_t bias, symbols, names, versions, hash;
};

static bool find_tables(const struct target *target, uint64_t start, struct symbol_tables *tables) {
  Elf64_Ehdr header;
  Elf64_Phdr segments[MOST_SEGMENTS];
  if (!target_read(target, start, &header, sizeof header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64 ||
      header.e_phnum > MOST_SEGMENTS ||
      !target_read(target, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
    return false;
  *tables = (struct symbol_tables){.bias = header.e_type == ET_EXEC ? 0 : start};
  Elf64_Dyn entries[MOST_DYNAMIC] = {0};
  for (const Elf64_Phdr *part = segments; part < segments + header.e_phnum; part++)
    if (part->p_type == PT_DYNAMIC)
      target_read(target, tables->bias + part->p_vaddr, entries,
                  min_u64(part->p_memsz, sizeof entries - sizeof *entries));
  for (const Elf64_Dyn *entry = entries; entry->d_tag != DT_NULL; entry++) {
    // The loader relocates these in place, unless the section is read-only.
    uint64_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < tables->bias ? tables->bias : 0);
    if (entry->d_tag == DT_SYMTAB)
      tables->symbols = address;
    else if (entry->d_tag == DT_STRTAB)
      tables->names = address;
    else if (entry->d_tag == DT_VERSYM)
      tables->versions = address;
    else if (entry->d_tag == DT_GNU_HASH)
      tables->hash = address;
  }
  return tables->hash != 0;
}

static uint64_t value_if_named(const struct target *target, const struct symbol_tables *tables,
                               uint32_t index, const char *name) {
  Elf64_Sym symbol;
  Elf64_Half version = 0;
  char text[64];
  size_t size = min_u64(strlen(name) + 1, sizeof text);
  if (tables->versions != 0)
    target_read(target, tables->versions + index * sizeof version, &version, sizeof version);
  bool matches =
      !(version & VERSION_HIDDEN) &&
      target_read(target, tables->symbols + index * sizeof symbol, &symbol, sizeof symbol) &&
      symbol.st_shndx != SHN_UNDEF &&
      target_read(target, tables->names + symbol.st_name, text, size) &&
      memcmp(text, name, size) == 0;
  return matches ? tables->bias + symbol.st_value : 0;
}

uint64_t remote_symbol(const struct target *target, uint64_t start, const char *name) {
  struct symbol_tables tables;
  struct {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
  } header;
  if (!find_tables(target, start, &tables) ||
      !target_read(target, tables.hash, &header, sizeof header) || header.bucket_count == 0)
    return 0;
  uint32_t hash = 5381, index = 0, stored = 0; // the low bit of a stored hash ends its chain
  for (const char *c = name; *c != '\0'; c++)
    hash = hash * 33 + (unsigned char)*c;
  uint64_t buckets = tables.hash + sizeof header + header.filter_words * sizeof(uint64_t);
  uint64_t hashes = buckets + header.bucket_count * sizeof index, value = 0;
  target_read(target, buckets + hash % header.bucket_count * sizeof index, &index, sizeof index);
  for (int step = 0; index != 0 && value == 0 && !(stored & 1) && step < LONGEST_CHAIN;
       step++, index++) {
    if (!target_read(target, hashes + (index - header.first_symbol) * sizeof stored, &stored,
                     sizeof stored))
      return 0;
    if ((stored | 1) == (hash | 1))
      value = value_if_named(target, &tables, index, name);
  }
  return value;
}

uint64_t address_space_symbol(const struct address_space *space, const char *name) {
  uint64_t address = 0;
  ARRAY_EACH(module, space->modules)
    if (address == 0)
      address = remote_symbol(space->target, module->start, name);
  return address;
}

// In pieces, since each page that is read becomes resident in the target.
uint64_t remote_code_search(const struct address_space *space, const struct remote_module *module,
                            const void *bytes, size_t size) {
  char piece[16 << 10];
  ARRAY_EACH(region, space->regions) {
    if (!region->is_code || region->start < module->start || region->end > module->end)
      continue;
    for (uint64_t at = region->start; at < region->end; at += sizeof piece - size) {
      size_t length = min_u64(sizeof piece, region->end - at);
      const char *found =
          target_read(space->target, at, piece, length) ? memmem(piece, length, bytes, size) : NULL;
      if (found != NULL)
        return at + (uint64_t)(found - piece);
    }
  }
  return 0;
}
