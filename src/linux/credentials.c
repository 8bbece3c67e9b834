#include "src/linux/credentials.h"

#include <limits.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/memory.h"

// Only the first CREDENTIALS_MAX_GROUPS groups are kept.
static void read_groups(int socket, struct credentials *credentials) {
  static gid_t groups[NGROUPS_MAX];
  socklen_t size = sizeof groups;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) != 0)
    return;
  credentials->group_count = min_u64(size / sizeof *groups, CREDENTIALS_MAX_GROUPS);
  memcpy(credentials->groups, groups, credentials->group_count * sizeof *groups);
}

bool peer_identify(int socket, struct peer *peer) {
  struct ucred who;
  socklen_t size = sizeof who;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &who, &size) != 0 || who.uid == (uid_t)-1)
    return false;
  *peer = (struct peer){.pid = who.pid, .credentials = {.uid = who.uid, .gid = who.gid}};
  read_groups(socket, &peer->credentials);
  return true;
}

// What reader_leave puts back. The system calls are raw because glibc's change every thread.
static _Thread_local struct {
  struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
  gid_t *groups;
  int group_count;
} own_rights;

static bool capability_call(long call, struct __user_cap_data_struct *capabilities) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  return syscall(call, &header, capabilities) == 0;
}

bool reader_is_trusted(const struct credentials *reader) {
  return reader->uid == 0 || reader->uid == geteuid();
}

// setfsuid and setfsgid report no errors, but return the value in force before the call.
static bool set_file_ids(uid_t uid, gid_t gid) {
  setfsgid(gid);
  setfsuid(uid);
  return (gid_t)setfsgid(gid) == gid && (uid_t)setfsuid(uid) == uid;
}

bool reader_enter(const struct credentials *reader) {
  if (reader_is_trusted(reader))
    return true;
  if (geteuid() != 0 || !capability_call(SYS_capget, own_rights.capabilities))
    return false;
  int count = getgroups(0, NULL);
  own_rights.groups = must_alloc((size_t)count, sizeof(gid_t));
  own_rights.group_count = getgroups(count, own_rights.groups);
  // Changing the file ids alone would leave CAP_SYS_PTRACE, which opens every process's /proc.
  struct __user_cap_data_struct none[] = {own_rights.capabilities[0], own_rights.capabilities[1]};
  none[0].effective = none[1].effective = 0;
  if (syscall(SYS_setgroups, reader->group_count, reader->groups) == 0 &&
      set_file_ids(reader->uid, reader->gid) && capability_call(SYS_capset, none))
    return true;
  reader_leave(reader);
  return false;
}

void reader_leave(const struct credentials *reader) {
  if (reader_is_trusted(reader))
    return;
  set_file_ids(geteuid(), getegid());
  capability_call(SYS_capset, own_rights.capabilities);
  syscall(SYS_setgroups, own_rights.group_count, own_rights.groups);
  free(own_rights.groups);
}

bool reader_has_same_rights(const struct credentials *a, const struct credentials *b) {
  if (reader_is_trusted(a) && reader_is_trusted(b))
    return true;
  return a->uid == b->uid && a->gid == b->gid && a->group_count == b->group_count &&
         memcmp(a->groups, b->groups, a->group_count * sizeof *a->groups) == 0;
}
