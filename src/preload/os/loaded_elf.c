#include "src/preload/os/loaded_elf.h"

#include <string.h>
#include <sys/auxv.h>

#include "src/preload/os/module_search.h"

enum { VERSION_HIDDEN = 0x8000, SMALLEST_PAGE = 4096 };

struct symbol_tables {
  const Elf64_Sym *symbols;
  const char *names;
  const Elf64_Half *versions;
  const uint32_t *gnu_hash, *sysv_hash;
  bool any_version;
  struct {
    const Elf64_Rela *entries;
    size_t size;
  } relocations[2]; // of the PLT, and the rest
};

const struct link_map *loaded_elf_containing(const void *address) {
  struct module_place place;
  return module_search((uintptr_t)address, &place) ? place.module : NULL;
}

const struct link_map *loaded_elf_self(void) {
  return loaded_elf_containing((const void *)loaded_elf_self);
}

const struct link_map *loaded_elf_first(void) {
  const struct link_map *module = loaded_elf_self();
  while (module != NULL && module->l_prev != NULL)
    module = module->l_prev;
  return module;
}

// The loader relocates these in place, unless the section is read-only, as the vDSO's is.
static const void *table_at(const struct link_map *module, uintptr_t value) {
  return (const void *)(value != 0 && value < module->l_addr ? value + module->l_addr : value);
}

// Starting a process takes hundreds of calls, so the loop is kept short.
static struct symbol_tables find_tables(const struct link_map *module) {
  uintptr_t values[DT_JMPREL + 1] = {0}, versions = 0, gnu_hash = 0;
  for (const Elf64_Dyn *entry = module->l_ld; entry != NULL && entry->d_tag != DT_NULL; entry++) {
    if ((uint64_t)entry->d_tag < COUNT_OF(values))
      values[entry->d_tag] = entry->d_un.d_ptr;
    else if (entry->d_tag == DT_VERSYM)
      versions = entry->d_un.d_ptr;
    else if (entry->d_tag == DT_GNU_HASH)
      gnu_hash = entry->d_un.d_ptr;
  }
  return (struct symbol_tables){
      .symbols = table_at(module, values[DT_SYMTAB]),
      .names = table_at(module, values[DT_STRTAB]),
      .versions = table_at(module, versions),
      .gnu_hash = table_at(module, gnu_hash),
      .sysv_hash = table_at(module, values[DT_HASH]),
      .relocations = {{table_at(module, values[DT_JMPREL]), values[DT_PLTRELSZ]},
                      {table_at(module, values[DT_RELA]), values[DT_RELASZ]}}};
}

static bool defines(const struct symbol_tables *tables, uint32_t index, const char *name) {
  const Elf64_Sym *symbol = &tables->symbols[index];
  return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
         (tables->versions == NULL || tables->any_version ||
          !(tables->versions[index] & VERSION_HIDDEN)) &&
         strcmp(tables->names + symbol->st_name, name) == 0;
}

static const Elf64_Sym *search_gnu_hash(const struct symbol_tables *tables, const char *name,
                                        const Elf64_Sym *after) {
  uint32_t hash = 5381;
  for (const char *c = name; *c != '\0'; c++)
    hash = hash * 33 + (unsigned char)*c;
  const uint32_t *header = tables->gnu_hash;
  uint32_t bucket_count = header[0], first_symbol = header[1], filter_words = header[2];
  const uint32_t *buckets = header + 4 + 2 * (size_t)filter_words;
  const uint32_t *hashes = buckets + bucket_count;
  uint32_t index = bucket_count == 0 ? 0 : buckets[hash % bucket_count];
  for (; index != 0; index++) {
    uint32_t stored = hashes[index - first_symbol]; // the low bit ends the chain
    if ((stored | 1) == (hash | 1) && &tables->symbols[index] > after &&
        defines(tables, index, name))
      return &tables->symbols[index];
    if (stored & 1)
      break;
  }
  return NULL;
}

static const Elf64_Sym *find_symbol(const struct link_map *module, const char *name,
                                    bool any_version, const Elf64_Sym *after) {
  struct symbol_tables tables = find_tables(module);
  tables.any_version = any_version;
  if (tables.symbols == NULL || tables.names == NULL)
    return NULL;
  after = after != NULL ? after : tables.symbols; // the first entry is never a definition
  if (tables.gnu_hash != NULL)
    return search_gnu_hash(&tables, name, after);
  // Modules with only the old table are rare enough to scan. Its second word is the symbol count.
  for (uint32_t i = 1; tables.sysv_hash != NULL && i < tables.sysv_hash[1]; i++)
    if (&tables.symbols[i] > after && defines(&tables, i, name))
      return &tables.symbols[i];
  return NULL;
}

const Elf64_Sym *loaded_elf_symbol(const struct link_map *module, const char *name) {
  return find_symbol(module, name, false, NULL);
}

const Elf64_Sym *loaded_elf_any_version(const struct link_map *module, const char *name) {
  return find_symbol(module, name, true, NULL);
}

const Elf64_Sym *loaded_elf_next_version(const struct link_map *module, const char *name,
                                         const Elf64_Sym *after) {
  return find_symbol(module, name, true, after);
}

void *loaded_elf_function(const struct link_map *module, const char *name) {
  return loaded_elf_address(module, loaded_elf_symbol(module, name));
}

void *loaded_elf_address(const struct link_map *module, const Elf64_Sym *symbol) {
  if (symbol == NULL)
    return NULL;
  void *address = (void *)(module->l_addr + symbol->st_value);
  if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
    return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
  return address;
}

void **loaded_elf_import(const struct link_map *module, const char *name) {
  struct symbol_tables tables = find_tables(module);
  if (tables.symbols == NULL || tables.names == NULL)
    return NULL;
  for (size_t kind = 0; kind < COUNT_OF(tables.relocations); kind++) {
    const Elf64_Rela *entries = tables.relocations[kind].entries;
    for (size_t i = 0; entries != NULL && i < tables.relocations[kind].size / sizeof *entries; i++)
      if (strcmp(tables.names + tables.symbols[ELF64_R_SYM(entries[i].r_info)].st_name, name) == 0)
        return (void **)(module->l_addr + entries[i].r_offset);
  }
  return NULL;
}

void loaded_elf_each_call(const struct link_map *module,
                          void (*visit)(const struct imported_call *call, void *context),
                          void *context) {
  struct symbol_tables tables = find_tables(module);
  const Elf64_Rela *entries = tables.relocations[0].entries;
  if (tables.symbols == NULL || tables.names == NULL || entries == NULL)
    return;
  for (size_t i = 0; i < tables.relocations[0].size / sizeof *entries; i++) {
    const Elf64_Sym *symbol = &tables.symbols[ELF64_R_SYM(entries[i].r_info)];
    struct imported_call call = {tables.names + symbol->st_name,
                                 ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
                                 (void **)(module->l_addr + entries[i].r_offset)};
    if (symbol->st_shndx == SHN_UNDEF)
      visit(&call, context);
  }
}

static size_t build_id_in_notes(const char *notes, const Elf64_Phdr *segment, uint8_t *id,
                                size_t capacity) {
  size_t alignment = segment->p_align == 8 ? 8 : 4;
  for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= segment->p_filesz;) {
    const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
    size_t content = round_up(at + sizeof *note + note->n_namesz, alignment);
    if (content + note->n_descsz > segment->p_filesz)
      break;
    if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
        memcmp(note + 1, "GNU", sizeof "GNU") == 0 && note->n_descsz <= capacity) {
      memcpy(id, notes + content, note->n_descsz);
      return note->n_descsz;
    }
    at = round_up(content + note->n_descsz, alignment);
  }
  return 0;
}

static bool is_loaded(const Elf64_Phdr *segments, size_t count, const Elf64_Phdr *part) {
  for (size_t i = 0; i < count; i++)
    if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_R) &&
        part->p_vaddr >= segments[i].p_vaddr &&
        part->p_vaddr + part->p_filesz <= segments[i].p_vaddr + segments[i].p_filesz)
      return true;
  return false;
}

static void find_segments(struct loaded_elf *elf) {
  if (loaded_elf_containing((void *)getauxval(AT_PHDR)) == elf->module) {
    elf->segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    elf->segment_count = getauxval(AT_PHNUM);
    return;
  }
  // A shared object normally begins at ELF address 0.
  uintptr_t first = elf->start, bias = elf->module->l_addr;
  if (first != bias && loaded_elf_containing((void *)bias) == elf->module)
    first = bias;
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)first;
  if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
      header->e_phoff + header->e_phnum * sizeof *elf->segments <= SMALLEST_PAGE) {
    elf->segments = (const Elf64_Phdr *)(first + header->e_phoff);
    elf->segment_count = header->e_phnum;
  }
}

bool loaded_elf_find(const void *address, struct loaded_elf *elf) {
  struct module_place place;
  if (!module_search((uintptr_t)address, &place))
    return false;
  *elf = (struct loaded_elf){.module = place.module, .start = place.start, .end = place.end};
  find_segments(elf);
  // If the kernel left gaps between the segments, as is usual on aarch64, glibc reports only one.
  for (size_t i = 0; i < elf->segment_count; i++) {
    uintptr_t start = elf->module->l_addr + elf->segments[i].p_vaddr;
    if (elf->segments[i].p_type == PT_LOAD) {
      elf->start = min_u64(elf->start, start);
      elf->end = max_u64(elf->end, start + elf->segments[i].p_memsz);
    } else if (elf->segments[i].p_type == PT_GNU_EH_FRAME) {
      elf->eh_frame_header = start;
    }
  }
  return true;
}

size_t loaded_elf_build_id(const struct loaded_elf *elf, uint8_t *id, size_t capacity) {
  size_t size = 0;
  for (size_t i = 0; size == 0 && i < elf->segment_count; i++) {
    const Elf64_Phdr *segment = &elf->segments[i];
    if (segment->p_type == PT_NOTE && is_loaded(elf->segments, elf->segment_count, segment))
      size = build_id_in_notes((char *)(elf->module->l_addr + segment->p_vaddr), segment, id,
                               capacity);
  }
  return size;
}
