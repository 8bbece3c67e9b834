// Where collectors listen, and how `ps`, `dump` and `top` find them: each has its socket, or a link
// to it, in /tmp/heapprof-UID.
#ifndef INGEST_RENDEZVOUS_H
#define INGEST_RENDEZVOUS_H

#include <sys/types.h>

#include "src/base/memory.h"

struct rendezvous {
  char *path; // of the socket; absolute if that fits
  char *link;
  char *own_folder; // made because the usual one cannot be used
  ino_t inode;
};

// Where `collect` listens unless told otherwise. The caller frees it.
char *rendezvous_default_path(void);

// Returns a listening socket, or says why not and returns -1. A NULL `path` asks for a new one.
// `open_to_others` lets any user connect, which leaves refusing them to the gate.
int rendezvous_listen(struct rendezvous *place, const char *path, bool open_to_others);

void rendezvous_remove(struct rendezvous *place);

// A connected socket, or a negative errno value. Never waits.
int rendezvous_connect(const char *path);

typedef ARRAY(char *) path_list;

// The sockets of this user's running collectors. The caller frees each, and the list.
path_list rendezvous_find_all(void);

#endif
