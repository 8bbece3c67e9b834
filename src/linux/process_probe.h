// What the kernel can tell about a host that the host cannot tell itself.
#ifndef LINUX_PROCESS_PROBE_H
#define LINUX_PROCESS_PROBE_H

#include <sys/types.h>

#include "src/common/basics.h"

// A pidfd for the process that made `socket`, or -1 if it has gone or the kernel has none.
int probe_open_pidfd(int socket, pid_t pid);

// Differs between processes that had the same pid, where the kernel allows. 0 for no pidfd.
uint64_t probe_pid_inode(int pidfd);

// A zombie counts as ended.
bool probe_has_ended(pid_t pid);

// 0 if that cannot be read.
pid_t probe_parent(pid_t pid);

// The wait status of a process that has ended, or -1. Once its parent has reaped it, only
// Linux 6.15 and later can tell.
int probe_wait_status(int pidfd, pid_t pid);

// Whether its /proc/PID/maps cannot be opened: it is privileged, or its pid is 0.
bool probe_is_hidden(pid_t pid);

// Whether a process that had an outbox is alive without one, which means that it has called exec.
bool probe_has_lost_outbox(pid_t pid);

// How far its CLOCK_MONOTONIC is ahead of ours, in nanoseconds. False if that cannot be told.
bool probe_clock_offset(pid_t pid, int64_t *offset);

// How many connections may wait at a socket that listens with SOMAXCONN.
size_t probe_listen_queue_size(void);

#endif
