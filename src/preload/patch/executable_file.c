#include "src/preload/patch/executable_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "src/preload/os/sys.h"

static bool holds(const struct executable_file *file, uint64_t offset, uint64_t size) {
  return offset <= file->size && size <= file->size - offset;
}

static bool map_file(struct executable_file *file, const char *path) {
  long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return false;
  struct stat status = {0};
  SYS(fstat, fd, &status);
  unsigned long bytes = (unsigned long)SYS(mmap, NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd);
  SYS(close, fd);
  if (bytes < -4096UL)
    *file = (struct executable_file){.bytes = (const char *)bytes, .size = (size_t)status.st_size};
  return bytes < -4096UL;
}

static bool open_path(struct executable_file *file, const char *path,
                      const struct loaded_elf *loaded) {
  if (path == NULL || !map_file(file, path))
    return false;
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->bytes;
  size_t segments_size = loaded->segment_count * sizeof *loaded->segments;
  if (!holds(file, 0, sizeof *header) || segments_size == 0 ||
      !holds(file, header->e_phoff, segments_size) ||
      memcmp(file->bytes + header->e_phoff, loaded->segments, segments_size) != 0) {
    executable_file_close(file);
    return false;
  }
  file->sections = (const Elf64_Shdr *)(file->bytes + header->e_shoff);
  if (holds(file, header->e_shoff, header->e_shnum * sizeof *file->sections))
    file->section_count = header->e_shnum;
  return true;
}

bool executable_file_open(struct executable_file *file, const struct loaded_elf *loaded) {
  // The first is the loader's after `ld.so ./server`, and is missing where /proc is.
  return open_path(file, "/proc/thread-self/exe", loaded) ||
         open_path(file, (const char *)getauxval(AT_EXECFN), loaded);
}

void executable_file_close(struct executable_file *file) {
  sys_unmap((void *)file->bytes, file->size);
  *file = (struct executable_file){0};
}

static const char *contents(const struct executable_file *file, const Elf64_Shdr *section) {
  bool is_whole = section->sh_size > 0 && holds(file, section->sh_offset, section->sh_size);
  return is_whole ? file->bytes + section->sh_offset : NULL;
}

bool executable_file_each_function(const struct executable_file *file,
                                   void (*visit)(const char *name, const Elf64_Sym *symbol,
                                                 void *context),
                                   void *context) {
  for (size_t i = 0; i < file->section_count; i++) {
    const Elf64_Shdr *table = &file->sections[i];
    if (table->sh_type != SHT_SYMTAB || table->sh_link >= file->section_count)
      continue;
    const Elf64_Sym *symbols = (const Elf64_Sym *)contents(file, table);
    const char *names = contents(file, &file->sections[table->sh_link]);
    size_t names_size = file->sections[table->sh_link].sh_size;
    if (symbols == NULL || names == NULL || names[names_size - 1] != '\0')
      return false;
    for (size_t j = 0; j < table->sh_size / sizeof *symbols; j++)
      if (ELF64_ST_TYPE(symbols[j].st_info) == STT_FUNC && symbols[j].st_shndx != SHN_UNDEF &&
          symbols[j].st_name < names_size)
        visit(names + symbols[j].st_name, &symbols[j], context);
    return true;
  }
  return false;
}

static bool contains(const char *bytes, size_t size, const char *text) {
  size_t length = strlen(text);
  for (const char *end = bytes + size; (bytes = memchr(bytes, text[0], (size_t)(end - bytes)));
       bytes++)
    if ((size_t)(end - bytes) >= length && memcmp(bytes, text, length) == 0)
      return true;
  return false;
}

bool executable_file_mentions(const struct executable_file *file, const char *text) {
  for (size_t i = 0; i < file->section_count; i++) {
    const Elf64_Shdr *section = &file->sections[i];
    bool is_constant = section->sh_type == SHT_PROGBITS &&
                       (section->sh_flags & (SHF_ALLOC | SHF_STRINGS)) &&
                       !(section->sh_flags & (SHF_WRITE | SHF_EXECINSTR));
    if (is_constant && contents(file, section) != NULL &&
        contains(contents(file, section), section->sh_size, text))
      return true;
  }
  return false;
}
