// mmap, munmap and mremap. glibc's own mappings, such as malloc's, do not come through here.
#include <stdarg.h>

#include "alloc_hooks/hook.h"
#include "alloc_hooks/next_system.h"
#include "alloc_hooks/patch_plan.h"
#include "src/preload/tracker/call_stack.h"
#include "src/preload/tracker/mappings.h"

static void record(void *address, size_t size, enum wire_mapping_kind kind, const void *caller) {
  if (patch_plan_is_allocators(caller))
    return;
  bool is_allocator = (uintptr_t)caller >= next_system.allocator_start &&
                      (uintptr_t)caller < next_system.allocator_end;
  if (!is_allocator)
    mappings_add(address, size, kind, caller);
  else if (next_system.allocator == WIRE_ALLOCATOR_JEMALLOC)
    mappings_add_for_jemalloc(address, size);
}

PASS_THROUGH static void *map(__typeof__(mmap) *forward, void *wanted, size_t size, int access,
                              int flags, int fd, off_t offset, const void *caller) {
  uint64_t ticket = (flags & MAP_FIXED) ? mappings_begin_removal() : 0;
  void *address = forward(wanted, size, access, flags, fd, offset);
  if (ticket != 0)
    mappings_end_removal(ticket, wanted, address == MAP_FAILED ? 0 : size);
  // The pages written in a private mapping of a file, such as /dev/zero, are anonymous too.
  bool shared = (flags & MAP_TYPE) != MAP_PRIVATE && (flags & MAP_SHARED);
  if (address != MAP_FAILED && ((flags & MAP_ANONYMOUS) || (!shared && (access & PROT_WRITE))))
    record(address, size, shared ? WIRE_MAPPING_SHARED : WIRE_MAPPING_PRIVATE, caller);
  return address;
}

PASS_THROUGH EXPORT void *mmap(void *wanted, size_t size, int access, int flags, int fd,
                               off_t offset) {
  hooks_start();
  return map(next_system.mmap, wanted, size, access, flags, fd, offset, CALLER);
}

PASS_THROUGH EXPORT void *mmap64(void *wanted, size_t size, int access, int flags, int fd,
                                 off_t offset) {
  hooks_start();
  return map(next_system.mmap64 != NULL ? next_system.mmap64 : next_system.mmap, wanted, size,
             access, flags, fd, offset, CALLER);
}

PASS_THROUGH EXPORT int munmap(void *address, size_t size) {
  hooks_start();
  uint64_t ticket = mappings_begin_removal();
  int result = next_system.munmap(address, size);
  mappings_end_removal(ticket, address, result == 0 ? size : 0);
  return result;
}

// As with realloc, the result is charged to this call. If it maps a file, none of its pages count.
PASS_THROUGH EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void *wanted = (flags & ~MREMAP_MAYMOVE) ? va_arg(rest, void *) : NULL;
  va_end(rest);
  hooks_start();
  uint64_t ticket = mappings_begin_removal();
  uint64_t target_ticket = (flags & MREMAP_FIXED) ? mappings_begin_removal() : 0;
  void *address = next_system.mremap(old, old_size, size, flags, wanted);
  bool failed = address == MAP_FAILED;
  mappings_end_removal(target_ticket, wanted, failed ? 0 : size);
  enum wire_mapping_kind kind =
      mappings_end_removal(ticket, old, failed || (flags & MREMAP_DONTUNMAP) ? 0 : old_size);
  if (!failed)
    record(address, size, kind, CALLER);
  return address;
}
