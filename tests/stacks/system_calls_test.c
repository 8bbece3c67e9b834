// Walks under a seccomp filter that ends the process at any system call not listed.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/stacks/walks.h"

static void allow_only(unsigned call) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {COUNT_OF(filter), filter};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
    _exit(2);
}

static void walk_with_no_calls(void) {
  allow_only(SYS_exit_group);
  record_walk();
  _exit(seen.end != WIRE_STACK_WHOLE);
}

static void *run_chain(void *leaf) {
  mixed_chain((leaf_function *)leaf);
  return NULL;
}

static void on_main_thread(void) {
  run_chain(walk_with_no_calls);
}

static void on_new_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, run_chain, walk_with_no_calls);
  pthread_join(thread, NULL);
}

static void walk_with_futex_only(void) {
  allow_only(SYS_futex);
  record_walk();
  bool whole = seen.end == WIRE_STACK_WHOLE;
  through_other_register(record_walk);
  _exit(!whole || seen.end != WIRE_STACK_BAD_FRAME);
}

static void chain_with_futex_only(void) {
  run_chain(walk_with_futex_only);
}

static void on_coroutine(void) {
  run_as_coroutine(chain_with_futex_only, 2 << 20);
}

static void assert_child_succeeds(void (*body)(void)) {
  pid_t child = fork();
  if (child == 0) {
    body();
    _exit(3);
  }
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
}

TEST(first_walk_of_a_thread_makes_no_system_call) {
  use_mode(UNWIND_HYBRID, false);
  assert_child_succeeds(on_main_thread);
  assert_child_succeeds(on_new_thread);
}

TEST(confined_walk_needs_only_futex) {
  use_mode(UNWIND_HYBRID, true);
  assert_child_succeeds(on_coroutine);
  use_mode(UNWIND_LIBUNWIND, true);
  assert_child_succeeds(on_coroutine);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(first_walk_of_a_thread_makes_no_system_call),
      cmocka_unit_test(confined_walk_needs_only_futex),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
