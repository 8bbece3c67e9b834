#include "src/symbols/build_id.h"

#include <elf.h>
#include <unistd.h>

enum { MAX_SEGMENTS = 64, MAX_NOTES_SIZE = 4096 };

struct build_id build_id_from_bytes(const void *bytes, size_t size) {
  static const char digits[] = "0123456789abcdef";
  struct build_id id = {0};
  for (size_t i = 0; size <= WIRE_MAX_BUILD_ID && i < size; i++) {
    uint8_t byte = ((const uint8_t *)bytes)[i];
    id.text[2 * i] = digits[byte >> 4];
    id.text[2 * i + 1] = digits[byte & 15];
  }
  return id;
}

static struct build_id read_notes(int fd, const Elf64_Phdr *segment) {
  char notes[MAX_NOTES_SIZE];
  ssize_t got = pread(fd, notes, min_u64(segment->p_filesz, sizeof notes), segment->p_offset);
  uint64_t size = got < 0 ? 0 : (uint64_t)got, unit = segment->p_align == 8 ? 8 : 4;
  Elf64_Nhdr note;
  for (uint64_t at = 0; at + sizeof note <= size;) {
    memcpy(&note, notes + at, sizeof note);
    uint64_t name = at + sizeof note, value = round_up(name + note.n_namesz, unit);
    if (value + note.n_descsz <= size && note.n_type == NT_GNU_BUILD_ID &&
        note.n_namesz == sizeof ELF_NOTE_GNU &&
        memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
      return build_id_from_bytes(notes + value, note.n_descsz);
    at = round_up(value + note.n_descsz, unit);
  }
  return (struct build_id){0};
}

bool build_id_read(int fd, struct build_id *id) {
  Elf64_Ehdr header;
  Elf64_Phdr segments[MAX_SEGMENTS];
  *id = (struct build_id){0};
  if (pread(fd, &header, sizeof header, 0) != sizeof header ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
    return false;
  size_t size = min_u64(header.e_phnum, MAX_SEGMENTS) * sizeof *segments;
  if (pread(fd, segments, size, header.e_phoff) != (ssize_t)size)
    return false;
  for (size_t i = 0; i < size / sizeof *segments && !build_id_known(id); i++)
    if (segments[i].p_type == PT_NOTE)
      *id = read_notes(fd, &segments[i]);
  return true;
}
