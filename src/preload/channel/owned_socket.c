#include "src/preload/channel/owned_socket.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "src/preload/os/sys.h"

// Our descriptors go just under 1024, since a higher number would enlarge the table that each fork
// copies. They avoid round numbers, which a script may choose: bash undoes `exec 1000>file` if
// descriptor 1000 was close-on-exec.
enum { HIGHEST_WANTED = 1024, ROOM = 21, LOWEST_ALLOWED = 3 };

static long duplicate_high(int fd) {
  struct rlimit limit = {0, 0};
  SYS(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
  uint64_t top = min_u64(limit.rlim_cur, HIGHEST_WANTED);
  long number = -1;
  for (uint64_t room = min_u64(ROOM, top / 8); number < 0 && room > 0 && room <= top / 2; room *= 4)
    number = SYS(fcntl, fd, F_DUPFD_CLOEXEC, max_u64(top - room, LOWEST_ALLOWED));
  return number;
}

bool owned_socket_adopt(struct owned_socket *owned, int fd) {
  struct stat status = {0};
  long number = SYS(fstat, fd, &status) == 0 ? duplicate_high(fd) : -1;
  SYS(close, fd);
  if (number >= 0)
    *owned = (struct owned_socket){(int)number, status.st_dev, status.st_ino};
  return number >= 0;
}

bool owned_socket_is_ours(struct owned_socket *owned) {
  struct stat status = {0};
  if (owned->number != 0 && (SYS(fstat, owned->number, &status) != 0 ||
                             status.st_dev != owned->device || status.st_ino != owned->inode))
    owned->number = 0;
  return owned->number != 0;
}

void owned_socket_close(struct owned_socket *owned) {
  if (owned_socket_is_ours(owned))
    SYS(close, owned->number);
  owned->number = 0;
}
