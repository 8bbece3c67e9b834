// What a walk takes from its host: stack, descriptors, errno, and the state that a fork copies.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/stacks/walks.h"

static int lowest_free_descriptor(void) {
  int fd = open("/dev/null", O_RDONLY);
  close(fd);
  return fd;
}

// First, since libunwind would open its pipe on first use.
TEST(first_walk_leaves_descriptors_errno_and_signals_alone) {
  int before = lowest_free_descriptor();
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  sigprocmask(SIG_SETMASK, &blocked, NULL);
  errno = EDOM;
  use_mode(UNWIND_LIBUNWIND, false);
  through_other_register(record_walk);
  assert_int_equal(errno, EDOM);
  assert_int_equal(seen.end, WIRE_STACK_WHOLE);
  assert_int_equal(lowest_free_descriptor(), before);
  sigprocmask(SIG_SETMASK, NULL, &blocked);
  assert_true(sigismember(&blocked, SIGUSR2) && !sigismember(&blocked, SIGUSR1));
}

static leaf_function *leaf;

static void do_nothing(void) {}

static void call_leaf(void) {
  through_other_register(leaf);
  NO_TAIL_CALL();
}

TEST(cold_walk_needs_little_stack) {
  leaf = do_nothing;
  size_t baseline = run_as_coroutine(call_leaf, 64 << 10);
  leaf = record_walk;
  size_t used = run_as_coroutine(call_leaf, 64 << 10) - baseline;
  assert_int_equal(seen.end, WIRE_STACK_WHOLE);
  print_message("%zu bytes of stack\n", used);
  assert_in_range(used, 1, 1536);
}

static atomic_bool stop;
static atomic_int walks, faults;

FRAME static bool walk_is_whole(void) {
  uint64_t frames[MAX_FRAMES];
  enum wire_stack_end end;
  return unwind_walk(frames, MAX_FRAMES, &end, NULL) >= 3 && end == WIRE_STACK_WHOLE;
}

static void *keep_walking(void *unused) {
  while (!stop) {
    faults += !walk_is_whole();
    if (++walks % 16 == 0)
      unwind_forget_code();
  }
  return unused;
}

TEST(walks_survive_other_threads_and_fork) {
  pthread_t threads[2];
  stop = false;
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, keep_walking, NULL), 0);
  for (int round = 0; round < 20; round++) {
    for (int before = walks; walks == before;)
      faults += !walk_is_whole();
    pid_t child = fork();
    if (child == 0)
      _exit(!walk_is_whole());
    int status = -1;
    waitpid(child, &status, 0);
    faults += status != 0;
  }
  stop = true;
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    pthread_join(threads[i], NULL);
  assert_int_equal(faults, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(first_walk_leaves_descriptors_errno_and_signals_alone),
      IN_BOTH_MODES(cold_walk_needs_little_stack),
      IN_BOTH_MODES(walks_survive_other_threads_and_fork),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
