#include "src/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

// A small file can claim any size, so unpacking stops at this multiple of what is stored.
enum { MAX_EXPANSION = 1024, MAX_EMBEDDED_SIZE = 256 << 20 };

// To libelf and libdw a section that cannot be allocated is merely missing, and only errno tells.
static _Thread_local bool ran_out_of_memory;

static void note_failure(bool has_failed) {
  ran_out_of_memory |= has_failed && errno == ENOMEM;
}

bool elf_file_ran_out_of_memory(void) {
  bool result = ran_out_of_memory;
  ran_out_of_memory = false;
  return result;
}

bool elf_file_open(struct elf_file *file, int fd, bool owns_fd) {
  *file = (struct elf_file){.fd = fd, .owns_fd = owns_fd && fd >= 0};
  elf_version(EV_CURRENT);
  errno = 0;
  // A private mapping, since elf_file_load_dwarf edits section headers.
  if (fd >= 0 && fstat(fd, &file->status) == 0)
    file->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
  // If mmap failed (errno is set), libelf falls back to read, and elf_rawfile would load it all.
  if (elf_kind(file->elf) == ELF_K_ELF && errno == 0)
    file->mapping = elf_rawfile(file->elf, NULL);
  note_failure(file->elf == NULL);
  if (elf_kind(file->elf) != ELF_K_ELF)
    elf_file_close(file);
  return file->elf != NULL;
}

static void release_own_parts(struct elf_file *file) {
  if (file->owns_fd)
    close(file->fd);
  ARRAY_EACH(buffer, file->buffers)
    free(*buffer);
  free(file->buffers.items);
  *file = (struct elf_file){0};
}

void elf_file_close(struct elf_file *file) {
  dwarf_end(file->dwarf);
  file->mapping = NULL;
  elf_end(file->elf);
  release_own_parts(file);
}

void elf_file_abandon(struct elf_file *file) {
  if (file->mapping != NULL)
    munmap(file->mapping, (size_t)file->status.st_size);
  release_own_parts(file);
}

bool elf_file_changed(const struct elf_file *file) {
  struct stat now;
  return file->owns_fd && (fstat(file->fd, &now) != 0 || !same_contents(&now, &file->status));
}

// Empty for a section without contents.
static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header) {
  size_t names;
  if (gelf_getshdr(section, header) == NULL || header->sh_type == SHT_NOBITS ||
      elf_getshdrstrndx(elf, &names) != 0)
    return "";
  const char *name = elf_strptr(elf, names, header->sh_name);
  return name == NULL ? "" : name;
}

static Elf_Scn *find_section(Elf *elf, const char *name) {
  GElf_Shdr header;
  Elf_Scn *section = elf_nextscn(elf, NULL);
  while (section != NULL && strcmp(section_name(elf, section, &header), name) != 0)
    section = elf_nextscn(elf, section);
  return section;
}

// DWARF 5 puts .debug_sup in both files: a version, which of the two this is, a path, and an id.
static const char *read_supplement(Elf *elf, bool is_shared_file, struct build_id *id) {
  enum { KIND_AT = 2, PATH_AT = 3 };
  Elf_Scn *section = find_section(elf, ".debug_sup");
  elf_compress(section, 0, 0);
  Elf_Data *data = elf_getdata(section, NULL);
  const char *bytes = data == NULL ? NULL : data->d_buf;
  if (bytes == NULL || data->d_size <= PATH_AT || bytes[KIND_AT] != is_shared_file)
    return NULL;
  size_t at = PATH_AT + strnlen(bytes + PATH_AT, data->d_size - PATH_AT) + 1;
  if (at >= data->d_size || (uint8_t)bytes[at] >= data->d_size - at)
    return NULL;
  *id = build_id_from_bytes(bytes + at + 1, (uint8_t)bytes[at]);
  return bytes + PATH_AT;
}

struct build_id elf_file_build_id(const struct elf_file *file) {
  const void *bytes = NULL;
  ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
  struct build_id id = build_id_from_bytes(bytes, size < 0 ? 0 : (size_t)size);
  if (!build_id_known(&id))
    read_supplement(file->elf, true, &id);
  return id;
}

const char *elf_file_shared_link(const struct elf_file *file, struct build_id *id) {
  const char *link;
  const void *bytes;
  ssize_t size = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &link, &bytes);
  if (size <= 0)
    return read_supplement(file->elf, false, id);
  *id = build_id_from_bytes(bytes, (size_t)size);
  return link;
}

bool elf_file_has_dwarf(const struct elf_file *file) {
  return find_section(file->elf, ".debug_info") != NULL ||
         find_section(file->elf, ".zdebug_info") != NULL;
}

bool elf_file_open_embedded(struct elf_file *file, const struct elf_file *outer) {
  Elf_Data *packed = elf_rawdata(find_section(outer->elf, ".gnu_debugdata"), NULL);
  if (packed == NULL || packed->d_buf == NULL)
    return false;
  // Pages of the buffer cost nothing until they are written.
  size_t room = min_u64(packed->d_size * MAX_EXPANSION, MAX_EMBEDDED_SIZE), read = 0, size = 0;
  uint64_t memory_limit = MAX_EMBEDDED_SIZE;
  uint8_t *image = malloc(room + 1);
  note_failure(image == NULL);
  ARRAY_ADD(file->buffers, image);
  if (image != NULL && lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &read,
                                                 packed->d_size, image, &size, room) == LZMA_OK)
    file->elf = elf_memory((char *)image, size);
  if (elf_kind(file->elf) != ELF_K_ELF)
    elf_file_close(file);
  return file->elf != NULL;
}

static bool is_needed(const char *kind) {
  static const char *const needed[] = {"info",     "abbrev", "line",        "line_str",
                                       "str",      "addr",   "str_offsets", "ranges",
                                       "rnglists", "types",  "sup"};
  for (size_t i = 0; i < COUNT_OF(needed); i++)
    if (strcmp(kind, needed[i]) == 0)
      return true;
  return false;
}

// libelf knows zstd only from 0.189 on, and only if it was built with it.
static void unpack_zstd(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header) {
  enum { COMPRESSED_WITH_ZSTD = 2 };
  GElf_Chdr packing;
  if (gelf_getchdr(section, &packing) == NULL || packing.ch_type != COMPRESSED_WITH_ZSTD ||
      elf_compress(section, 0, 0) > 0)
    return;
  Elf_Data *data = elf_getdata(section, NULL);
  size_t skip = sizeof(Elf64_Chdr);
  if (data == NULL || data->d_size < skip || packing.ch_size / MAX_EXPANSION > data->d_size)
    return;
  void *plain = malloc(packing.ch_size + 1);
  note_failure(plain == NULL);
  ARRAY_ADD(file->buffers, plain);
  if (plain == NULL || ZSTD_decompress(plain, packing.ch_size, (char *)data->d_buf + skip,
                                       data->d_size - skip) != packing.ch_size)
    return;
  data->d_buf = plain;
  data->d_size = packing.ch_size;
  data->d_type = ELF_T_BYTE;
  header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
  gelf_update_shdr(section, header);
}

bool elf_file_load_dwarf(struct elf_file *file) {
  for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != NULL;) {
    GElf_Shdr header;
    const char *kind = strstr(section_name(file->elf, section, &header), "debug_");
    // libdw would inflate every section at once, and location lists are among the largest.
    if (kind != NULL && !is_needed(kind + strlen("debug_"))) {
      header.sh_type = SHT_NOBITS;
      gelf_update_shdr(section, &header);
    } else if (kind != NULL) {
      unpack_zstd(file, section, &header);
      errno = 0;
      note_failure(((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0) ||
                   elf_getdata(section, NULL) == NULL);
    }
  }
  errno = 0;
  file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
  note_failure(file->dwarf == NULL);
  if (file->dwarf != NULL)
    dwarf_new_oom_handler(file->dwarf, out_of_memory);
  return file->dwarf != NULL;
}
