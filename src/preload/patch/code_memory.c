#include "src/preload/patch/code_memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "src/preload/os/sys.h"

enum { LARGEST_PAGE = 64 << 10 };

// The kernel takes a hint if there is room, and otherwise chooses a place, which may do as well.
static uintptr_t map_at(uintptr_t hint, size_t size, uintptr_t lowest, uintptr_t highest) {
  uintptr_t got = (uintptr_t)SYS(mmap, hint & -(uintptr_t)LARGEST_PAGE, size, PROT_READ | PROT_EXEC,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (got >= lowest && got <= highest)
    return got;
  if (got < -4096UL)
    sys_unmap((void *)got, size);
  return 0;
}

uintptr_t code_map_near(uintptr_t start, uintptr_t end, size_t size, size_t reach) {
  uintptr_t lowest = end > reach ? end - reach : 0, highest = start + reach - size, got = 0;
  // Below comes first: above an executable is where its heap grows.
  for (size_t gap = size; got == 0 && gap < start - min_u64(start, lowest); gap += gap / 4)
    got = map_at(start - gap, size, lowest, highest);
  for (size_t gap = LARGEST_PAGE; got == 0 && end + gap < highest; gap += gap / 4)
    got = map_at(end + gap, size, lowest, highest);
  return got;
}

// For a process that may not make memory both writable and executable.
static bool write_as_debugger(uintptr_t address, const void *bytes, size_t size) {
  long memory = SYS(openat, AT_FDCWD, "/proc/thread-self/mem", O_WRONLY | O_CLOEXEC);
  if (memory < 0)
    return false;
  bool written = SYS(pwrite64, memory, bytes, size, address) == (long)size;
  SYS(close, memory);
  return written;
}

bool code_write(uintptr_t address, const void *bytes, size_t size, int protection) {
  uintptr_t page = address & -getauxval(AT_PAGESZ);
  size_t span = address + size - page;
  if (SYS(mprotect, page, span, protection | PROT_WRITE) != 0)
    return write_as_debugger(address, bytes, size);
  if (size == sizeof(uint64_t) && address % size == 0) { // a reader must see it whole
    uint64_t word;
    memcpy(&word, bytes, size);
    __atomic_store_n((uint64_t *)address, word, __ATOMIC_RELAXED);
  } else {
    memcpy((void *)address, bytes, size);
  }
  __builtin___clear_cache((char *)address, (char *)address + size);
  SYS(mprotect, page, span, protection);
  return true;
}
