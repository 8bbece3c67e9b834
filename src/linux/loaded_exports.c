#include "src/linux/loaded_exports.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/memory.h"

enum { MOST_SEGMENTS = 32, MOST_TAGS = 256, LARGEST_NOTES = 4096, LARGEST_TABLE = 32 << 20 };

struct loaded {
  int memory;
  const struct wire_module *module;
  uint64_t symbols, symbols_end, strings, strings_size;
};

static bool read_part(const struct loaded *loaded, uint64_t address, void *out, uint64_t size) {
  const struct wire_module *module = loaded->module;
  return address >= module->start && address <= module->end && size <= module->end - address &&
         pread(loaded->memory, out, size, (off_t)address) == (ssize_t)size;
}

// glibc has added the bias to these, and musl has not.
static uint64_t address_of(const struct loaded *loaded, const Elf64_Dyn *tag) {
  uint64_t value = tag->d_un.d_ptr;
  return value >= loaded->module->start ? value : value + loaded->module->bias;
}

// No tag gives the number of symbols, but their table ends where the next one begins.
static void find_tables(struct loaded *loaded, const Elf64_Phdr *dynamic) {
  Elf64_Dyn tags[MOST_TAGS + 1] = {{0}};
  if (!read_part(loaded, loaded->module->bias + dynamic->p_vaddr, tags,
                 min_u64(dynamic->p_memsz, MOST_TAGS * sizeof *tags)))
    return;
  for (const Elf64_Dyn *tag = tags; tag->d_tag != DT_NULL; tag++) {
    loaded->symbols = tag->d_tag == DT_SYMTAB ? address_of(loaded, tag) : loaded->symbols;
    loaded->strings = tag->d_tag == DT_STRTAB ? address_of(loaded, tag) : loaded->strings;
    loaded->strings_size = tag->d_tag == DT_STRSZ ? tag->d_un.d_val : loaded->strings_size;
  }
  loaded->symbols_end = loaded->module->end;
  for (const Elf64_Dyn *tag = tags; tag->d_tag != DT_NULL; tag++) {
    bool is_table = tag->d_tag == DT_STRTAB || tag->d_tag == DT_HASH || tag->d_tag == DT_GNU_HASH ||
                    tag->d_tag == DT_VERSYM || tag->d_tag == DT_RELA;
    if (is_table && address_of(loaded, tag) > loaded->symbols)
      loaded->symbols_end = min_u64(loaded->symbols_end, address_of(loaded, tag));
  }
}

// Another library may have taken its place since the host reported it.
static bool has_build_id(const struct loaded *loaded, const Elf64_Phdr *segment) {
  const struct wire_module *module = loaded->module;
  char notes[LARGEST_NOTES];
  size_t size = min_u64(segment->p_memsz, sizeof notes);
  return module->build_id_size > 0 &&
         read_part(loaded, module->bias + segment->p_vaddr, notes, size) &&
         memmem(notes, size, module->build_id, module->build_id_size) != NULL;
}

static int write_file(const struct loaded *loaded, Elf64_Ehdr header) {
  size_t symbols_size =
      (loaded->symbols_end - loaded->symbols) / sizeof(Elf64_Sym) * sizeof(Elf64_Sym);
  Elf64_Shdr sections[3] = {{0}};
  size_t start = sizeof header + sizeof sections,
         size = start + symbols_size + loaded->strings_size;
  sections[1] = (Elf64_Shdr){.sh_type = SHT_DYNSYM,
                             .sh_offset = start,
                             .sh_size = symbols_size,
                             .sh_link = 2,
                             .sh_entsize = sizeof(Elf64_Sym)};
  sections[2] = (Elf64_Shdr){
      .sh_type = SHT_STRTAB, .sh_offset = start + symbols_size, .sh_size = loaded->strings_size};
  header.e_phoff = header.e_phnum = 0;
  header.e_shoff = sizeof header;
  header.e_shentsize = sizeof *sections;
  header.e_shnum = COUNT_OF(sections);
  header.e_shstrndx = 2;
  char *bytes = must_alloc(size, 1);
  memcpy(mempcpy(bytes, &header, sizeof header), sections, sizeof sections);
  int fd = memfd_create("exports", MFD_CLOEXEC);
  if (!read_part(loaded, loaded->symbols, bytes + start, symbols_size) ||
      !read_part(loaded, loaded->strings, bytes + start + symbols_size, loaded->strings_size) ||
      write_all(fd, bytes, size) != 0)
    descriptor_close(&fd);
  free(bytes);
  return fd;
}

int loaded_exports_copy(int process, const struct wire_module *module) {
  struct loaded loaded = {openat(process, "mem", O_RDONLY | O_CLOEXEC), .module = module};
  Elf64_Ehdr header = {.e_phnum = 0};
  Elf64_Phdr segments[MOST_SEGMENTS];
  bool is_same = false;
  bool is_elf = read_part(&loaded, module->start, &header, sizeof header) &&
                memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_phnum <= MOST_SEGMENTS &&
                read_part(&loaded, module->start + header.e_phoff, segments,
                          header.e_phnum * sizeof *segments);
  for (size_t i = 0; is_elf && i < header.e_phnum; i++) {
    if (segments[i].p_type == PT_DYNAMIC)
      find_tables(&loaded, &segments[i]);
    is_same |= segments[i].p_type == PT_NOTE && has_build_id(&loaded, &segments[i]);
  }
  bool fits =
      loaded.symbols_end - loaded.symbols <= LARGEST_TABLE && loaded.strings_size <= LARGEST_TABLE;
  int fd = is_same && fits ? write_file(&loaded, header) : -1;
  descriptor_close(&loaded.memory);
  return fd;
}
