// Servers such as postgres and nginx rewrite their command lines to say what each process is for.
// Reading one can block on the process's mmap lock, so a worker does it.
#ifndef OUTPUTS_PROCESS_TITLES_H
#define OUTPUTS_PROCESS_TITLES_H

#include "src/base/worker.h"
#include "src/heap/heap.h"
#include "src/outputs/control_socket.h"

// Takes over `processes`, the list for `ps`, and replies with it once each "command" is up to date.
void reply_with_titles(struct client *client, json_t *processes, struct heap *heap,
                       struct worker *worker);

#endif
