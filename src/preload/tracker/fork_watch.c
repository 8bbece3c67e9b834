#include "src/preload/tracker/fork_watch.h"

#include <string.h>
#include <sys/mman.h>

#include "src/preload/os/sys.h"

bool fork_watch_start(struct fork_watch *watch) {
  watch->page = sys_map(sizeof *watch->page);
  if (watch->page == NULL)
    return false;
  // Some emulators accept any advice and ignore it, which nonsense advice shows up.
  if (SYS(madvise, watch->page, sizeof *watch->page, -1) == 0 ||
      SYS(madvise, watch->page, sizeof *watch->page, MADV_WIPEONFORK) != 0)
    watch->pid = SYS(getpid);
  watch->page->settled = true;
  return true;
}

void fork_watch_compare_pids(struct fork_watch *watch) {
  long pid = SYS(getpid);
  if (pid > 0 && pid != watch->pid) {
    memset(watch->page, 0, sizeof *watch->page);
    watch->pid = pid;
  }
}
