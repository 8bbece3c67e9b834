#include "src/preload/os/import_slot.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "src/preload/os/loaded_elf.h"
#include "src/preload/os/sys.h"

static bool is_read_only_after_relocation(uintptr_t slot, size_t page_size) {
  struct loaded_elf elf;
  if (!loaded_elf_find((void *)slot, &elf))
    return false;
  // The loader rounds both ends of the segment down.
  uintptr_t page_end = (slot & -page_size) + page_size;
  for (size_t i = 0; i < elf.segment_count; i++) {
    uintptr_t start = elf.module->l_addr + elf.segments[i].p_vaddr;
    if (elf.segments[i].p_type == PT_GNU_RELRO && page_end > start &&
        page_end <= start + elf.segments[i].p_memsz)
      return true;
  }
  return false;
}

bool import_slot_exchange(void **slot, void **function) {
  size_t page_size = getauxval(AT_PAGESZ);
  uintptr_t page = (uintptr_t)slot & -page_size;
  bool read_only = is_read_only_after_relocation((uintptr_t)slot, page_size);
  if (read_only && SYS(mprotect, page, page_size, PROT_READ | PROT_WRITE) != 0)
    return false;
  *function = __atomic_exchange_n(slot, *function, __ATOMIC_RELAXED);
  if (read_only)
    SYS(mprotect, page, page_size, PROT_READ);
  return true;
}
