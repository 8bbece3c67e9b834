// mmap, munmap and mremap. glibc's own mappings, such as malloc's, do not come through here.
#include "alloc_hooks/mapping_hooks.h"

#include <stdarg.h>
#include <string.h>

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

PASS_THROUGH static int unmap(__typeof__(munmap) *forward, void *address, size_t size) {
  uint64_t ticket = mappings_begin_removal();
  int result = forward(address, size);
  mappings_end_removal(ticket, address, result == 0 ? size : 0);
  return result;
}

// As with realloc, the result is charged to this call. If it maps a file, none of its pages count.
PASS_THROUGH static void *remap(__typeof__(mremap) *forward, void *old, size_t old_size,
                                size_t size, int flags, void *wanted, const void *caller) {
  uint64_t ticket = mappings_begin_removal();
  uint64_t target_ticket = (flags & MREMAP_FIXED) ? mappings_begin_removal() : 0;
  void *address = forward(old, old_size, size, flags, wanted);
  bool failed = address == MAP_FAILED;
  mappings_end_removal(target_ticket, wanted, failed ? 0 : size);
  enum wire_mapping_kind kind =
      mappings_end_removal(ticket, old, failed || (flags & MREMAP_DONTUNMAP) ? 0 : old_size);
  if (!failed)
    record(address, size, kind, caller);
  return address;
}

// `next` holds the functions that the hooks call.
// NOLINTBEGIN(bugprone-macro-parentheses): it defines functions
#define DEFINE_HOOKS(linkage, prefix, next)                                                        \
  PASS_THROUGH linkage void *prefix##mmap(void *wanted, size_t size, int access, int flags,        \
                                          int fd, off_t offset) {                                  \
    hooks_start();                                                                                 \
    return map((next).mmap, wanted, size, access, flags, fd, offset, CALLER);                      \
  }                                                                                                \
  PASS_THROUGH linkage void *prefix##mmap64(void *wanted, size_t size, int access, int flags,      \
                                            int fd, off_t offset) {                                \
    hooks_start();                                                                                 \
    return map((next).mmap64 != NULL ? (next).mmap64 : (next).mmap, wanted, size, access, flags,   \
               fd, offset, CALLER);                                                                \
  }                                                                                                \
  PASS_THROUGH linkage int prefix##munmap(void *address, size_t size) {                            \
    hooks_start();                                                                                 \
    return unmap((next).munmap, address, size);                                                    \
  }                                                                                                \
  PASS_THROUGH linkage void *prefix##mremap(void *old, size_t old_size, size_t size, int flags,    \
                                            ...) {                                                 \
    va_list rest;                                                                                  \
    va_start(rest, flags);                                                                         \
    void *wanted = (flags & ~MREMAP_MAYMOVE) ? va_arg(rest, void *) : NULL;                        \
    va_end(rest);                                                                                  \
    hooks_start();                                                                                 \
    return remap((next).mremap, old, old_size, size, flags, wanted, CALLER);                       \
  }
// NOLINTEND(bugprone-macro-parentheses)

static struct { EACH_MAPPING_HOOK(DECLARE_NEXT) } ahead, in_libc;

DEFINE_HOOKS(EXPORT, , next_system)
DEFINE_HOOKS(static, ahead_, ahead)
DEFINE_HOOKS(static, libc_, in_libc)

struct side_hook mapping_hook_for(enum mapping_side side, const char *name) {
#define CHOOSE(function)                                                                           \
  if (strcmp(name, #function) == 0)                                                                \
    return side == MAPPER_AHEAD ? (struct side_hook){ahead_##function, (void **)&ahead.function}   \
                                : (struct side_hook){libc_##function, (void **)&in_libc.function};
  EACH_MAPPING_HOOK(CHOOSE)
  return (struct side_hook){0};
}
