#include "src/linux/attach/load_library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/common/attach_request.h"

enum { MFD_EXEC_SINCE_6_3 = 0x10 };

struct loading {
  struct borrowed_thread *borrowed;
  struct target *target;
  uint64_t dlopen, dlerror;
  char *bytes;
  size_t size;
  char error[256]; // the loader's last
};

static bool put_text(const struct loading *loading, const char *text) {
  return strlen(text) < BORROWED_SCRATCH_SIZE &&
         target_write(loading->target, loading->borrowed->scratch, text, strlen(text) + 1);
}

static uint64_t load_from(struct loading *loading, const char *path) {
  uint64_t handle = 0, message = 0;
  struct link_map module;
  if (!put_text(loading, path) || !borrowed_call(loading->borrowed, loading->dlopen,
                                                 loading->borrowed->scratch, RTLD_NOW, &handle))
    return 0;
  if (handle != 0 && target_read(loading->target, handle, &module, sizeof module))
    return remote_symbol(loading->target, module.l_addr, ATTACH_FUNCTION);
  // Calling dlerror also clears the error, so the program never sees it.
  if (loading->dlerror != 0 && borrowed_call(loading->borrowed, loading->dlerror, 0, 0, &message)) {
    ssize_t size =
        pread(loading->target->memory, loading->error, sizeof loading->error - 1, (off_t)message);
    loading->error[size < 0 ? 0 : size] = '\0';
  }
  return 0;
}

static uint64_t load_our_file(struct loading *loading, const char *path) {
  char *seen_from_there = must_format("root%s", path);
  struct stat ours, theirs;
  bool is_same = stat(path, &ours) == 0 &&
                 fstatat(loading->target->folder, seen_from_there, &theirs, 0) == 0 &&
                 ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
  free(seen_from_there);
  return is_same ? load_from(loading, path) : 0;
}

static uint64_t load_through_memory(struct loading *loading) {
  struct borrowed_thread *borrowed = loading->borrowed;
  if (!put_text(loading, "libheapprof.so"))
    return 0;
  long name = (long)borrowed->scratch;
  long theirs =
      borrowed_system_call(borrowed, SYS_memfd_create, name, MFD_CLOEXEC | MFD_EXEC_SINCE_6_3);
  if (theirs < 0 &&
      (theirs = borrowed_system_call(borrowed, SYS_memfd_create, name, MFD_CLOEXEC)) < 0)
    return 0;
  char path[96];
  snprintf(path, sizeof path, "/proc/%d/fd/%ld", borrowed->thread->id, theirs);
  int ours = open(path, O_WRONLY | O_CLOEXEC);
  bool written = ours >= 0 && write_all(ours, loading->bytes, loading->size) == 0;
  descriptor_close(&ours);
  // The loader keeps this name. A plainer one could match a later dlopen by the program, or lead a
  // debugger to a descriptor of its own.
  snprintf(path, sizeof path, "/proc/thread-self/../%ld/fd/%ld",
           thread_status_number(borrowed->thread->id, "NSpid"), theirs);
  uint64_t function = written ? load_from(loading, path) : 0;
  borrowed_system_call(borrowed, SYS_close, theirs, 0);
  return function;
}

// For a process without /proc. It controls that tree, so no link in it is followed.
static uint64_t load_through_copy(struct loading *loading, const char *folder_name) {
  char *inside = must_format("root/%s", folder_name);
  char *path = must_format("/%s/libheapprof.%lx.so", folder_name, clock_now());
  int folder =
      openat(loading->target->folder, inside, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  int copy = folder < 0
                 ? -1
                 : openat(folder, basename(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
  bool written =
      copy >= 0 && fchmod(copy, 0444) == 0 && write_all(copy, loading->bytes, loading->size) == 0;
  uint64_t function = written ? load_from(loading, path) : 0;
  if (copy >= 0)
    unlinkat(folder, basename(path), 0);
  descriptor_close(&copy);
  descriptor_close(&folder);
  free(path);
  free(inside);
  return function;
}

uint64_t library_load(struct borrowed_thread *borrowed, const struct address_space *space,
                      const char *path) {
  struct target *target = borrowed->target;
  struct loading loading = {borrowed, target, remote_symbol(target, space->libc->start, "dlopen"),
                            remote_symbol(target, space->libc->start, "dlerror"),
                            .error = "it can reach no copy of the file"};
  if (loading.dlopen == 0) // before glibc 2.34
    loading.dlopen = remote_symbol(target, space->libc->start, "__libc_dlopen_mode");
  uint64_t function = loading.dlopen == 0 ? 0 : load_our_file(&loading, path);
  if (function == 0 && loading.dlopen != 0 &&
      file_load(AT_FDCWD, path, 64 << 20, &loading.bytes, &loading.size) == 0) {
    function = load_through_memory(&loading);
    if (function == 0 && borrowed->is_parked)
      function = load_through_copy(&loading, "tmp");
    if (function == 0 && borrowed->is_parked)
      function = load_through_copy(&loading, ".");
    free(loading.bytes);
  }
  if (function == 0)
    target_fail(target, "it cannot load the library: %s.\n" START_IT_PROFILED, loading.error);
  return function;
}
