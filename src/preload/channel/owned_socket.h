// A socket of ours in a process that may close any descriptor and reuse its number.
// Safe inside malloc.
#ifndef PRELOAD_CHANNEL_OWNED_SOCKET_H
#define PRELOAD_CHANNEL_OWNED_SOCKET_H

#include "src/common/basics.h"

// All zeros is none.
struct owned_socket {
  int number;
  uint64_t device, inode;
};

// Moves the close-on-exec `fd` out of the host's way. Closes it and returns false if it cannot.
bool owned_socket_adopt(struct owned_socket *owned, int fd);

// Whether the number still means our socket. If not, the descriptor becomes none.
bool owned_socket_is_ours(struct owned_socket *owned);

void owned_socket_close(struct owned_socket *owned);

#endif
