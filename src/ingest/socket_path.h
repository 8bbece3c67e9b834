// Where collectors listen, and how `ps`, `dump` and `top` find them: each has its socket, or a link
// to it, in /tmp/heapprof-UID.
#ifndef INGEST_SOCKET_PATH_H
#define INGEST_SOCKET_PATH_H

#include <sys/types.h>

#include "src/base/memory.h"

struct socket_path {
  char *path; // of the socket; absolute if that fits
  char *link;
  char *own_folder; // made because the usual one cannot be used
  ino_t inode;
};

// That folder. NULL if it is missing, or if another user could have put something there. The
// caller frees it.
char *socket_folder(bool create);

// Where `collect` listens unless told otherwise. The caller frees it.
char *socket_path_default(void);

// Returns a listening socket, or says why not and returns -1. A NULL `path` asks for a new one.
// `open_to_others` lets any user connect, which leaves refusing them to the listener.
int socket_path_listen(struct socket_path *place, const char *path, bool open_to_others);

void socket_path_remove(struct socket_path *place);

// A connected socket, or a negative errno value. Never waits.
int socket_path_connect(const char *path);

typedef ARRAY(char *) path_list;

// The sockets of this user's running collectors. The caller frees each, and the list.
path_list socket_path_find_all(void);

#endif
