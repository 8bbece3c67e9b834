// Identifies the peer of a socket, and switches to its file permissions. A `reader` is the user on
// whose behalf the collector reads files.
#ifndef LINUX_CREDENTIALS_H
#define LINUX_CREDENTIALS_H

#include "src/base/identity.h"

struct peer {
  pid_t pid; // 0 if it is in a pid namespace that the collector cannot see
  struct credentials credentials;
};

// For one thread.
bool peer_identify(int socket, struct peer *peer);

// Whether `reader` may see all that the collector may: its own user, or root.
bool reader_is_trusted(const struct credentials *reader);

bool reader_has_same_rights(const struct credentials *a, const struct credentials *b);

// Between these two the calling thread has the reader's rights and no others. Returns false, and
// changes nothing, if the collector cannot take them on. Calls do not nest.
bool reader_enter(const struct credentials *reader);
void reader_leave(const struct credentials *reader);

#endif
