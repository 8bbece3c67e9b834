// Seccomp filters for hosts.
#ifndef TESTS_HOSTS_FILTER_H
#define TESTS_HOSTS_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/hosts/host.h"

#define FILTER_LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FILTER_RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define FILTER_INSTALL(rules) filter_install(rules, sizeof(rules) / sizeof((rules)[0]))

static inline void filter_install(struct sock_filter *rules, size_t count) {
  struct sock_fprog program = {count, rules};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

// Answers one system call with `action`, in this thread and all that it starts.
static inline void filter_call(long number, unsigned action) {
  struct sock_filter rules[] = {FILTER_LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                FILTER_RETURN(action), FILTER_RETURN(SECCOMP_RET_ALLOW)};
  FILTER_INSTALL(rules);
}

#endif
