#include "src/preload/unwind/libunwind_loader.h"

#include <errno.h>

#include "src/preload/os/import_slot.h"
#include "src/preload/os/libc.h"
#include "src/preload/os/loaded_elf.h"
#include "src/preload/os/sys.h"

// libunwind's names are macros that add the architecture.
#define QUOTE(text) #text
#define NAME_OF(macro) QUOTE(macro)

enum { CACHED_ROWS = 1024 };

// Stored with release in libunwind_load, so that a thread that acquires it sees the library whole.
static _Atomic(const struct link_map *) module;

void libunwind_load(void) {
  if (dlopen == NULL || dlerror == NULL)
    return;
  int saved_errno = errno;
  // glibc's handle is the link map.
  void *handle = dlopen("libunwind-" NAME_OF(UNW_TARGET) ".so.8", RTLD_NOW | RTLD_LOCAL);
  if (handle == NULL)
    dlerror(); // or the host would find our error
  atomic_store_explicit(&module, handle, memory_order_release);
  errno = saved_errno;
}

bool libunwind_is_loaded(void) {
  return atomic_load_explicit(&module, memory_order_acquire) != NULL;
}

static int refuse_pipe(int descriptors[2], int flags) {
  (void)descriptors, (void)flags;
  return -1;
}

// On first use, libunwind opens a pipe that our accessors make needless. Left open, it would take
// two of the host's descriptors; closed, a host that also uses libunwind would have its own files
// written to under those numbers. Refused, it is opened later if the host needs it.
static unw_addr_space_t create_space(const struct link_map *library,
                                     const unw_accessors_t *accessors) {
  __typeof__(unw_create_addr_space) *create =
      loaded_elf_function(library, NAME_OF(unw_create_addr_space));
  __typeof__(unw_set_caching_policy) *set_caching =
      loaded_elf_function(library, NAME_OF(unw_set_caching_policy));
  __typeof__(unw_set_cache_size) *set_cache_size =
      loaded_elf_function(library, NAME_OF(unw_set_cache_size));
  void **slot = loaded_elf_import(library, "pipe2"), *displaced = refuse_pipe;
  if (create == NULL || set_caching == NULL || set_cache_size == NULL ||
      (slot != NULL && !import_slot_exchange(slot, &displaced)))
    return NULL;
  unw_accessors_t padded[2] = {*accessors}; // later versions read more, which may be null
  unw_addr_space_t space = create(padded, 0);
  if (space != NULL) { // these count as a first use
    bool has_cache = set_cache_size(space, CACHED_ROWS, 0) == 0;
    set_caching(space, has_cache ? UNW_CACHE_GLOBAL : UNW_CACHE_NONE);
  }
  if (slot != NULL)
    import_slot_exchange(slot, &displaced);
  return space;
}

bool libunwind_start(struct libunwind *functions, const unw_accessors_t *accessors) {
  const struct link_map *library = atomic_load_explicit(&module, memory_order_acquire);
  functions->init_remote = loaded_elf_function(library, NAME_OF(unw_init_remote));
  functions->step = loaded_elf_function(library, NAME_OF(unw_step));
  functions->get_reg = loaded_elf_function(library, NAME_OF(unw_get_reg));
  functions->flush_cache = loaded_elf_function(library, NAME_OF(unw_flush_cache));
  functions->search_table =
      loaded_elf_function(library, NAME_OF(UNW_OBJ(dwarf_search_unwind_table)));
  if (functions->init_remote != NULL && functions->step != NULL && functions->get_reg != NULL &&
      functions->flush_cache != NULL && functions->search_table != NULL)
    functions->space = create_space(library, accessors);
  return functions->space != NULL;
}
