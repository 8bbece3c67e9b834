// What the hosts share. A host is an ordinary program that exits with 0 and prints "ok" last; the
// lines of its opening comment are explained in tests/e2e/hosts.py.
#ifndef TESTS_HOSTS_HOST_H
#define TESTS_HOSTS_HOST_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Ends the program with the line and text of a condition that does not hold.
#define CHECK(condition) ((condition) ? (void)0 : fail_check(__LINE__, #condition))

__attribute__((noreturn)) static inline void fail_check(int line, const char *condition) {
  fprintf(stderr, "line %d: failed: %s\n", line, condition);
  _exit(1);
}

#define NOINLINE __attribute__((noinline))

enum { BLOCKS = 64, BLOCK_SIZE = 2 << 20 };

// Defines a function that allocates 128 MiB into the array NAME_blocks.
#define DEFINE_KEEP(name)                                                                          \
  void *name##_blocks[BLOCKS];                                                                     \
  NOINLINE void name(void) {                                                                       \
    for (int i = 0; i < BLOCKS; i++) {                                                             \
      name##_blocks[i] = malloc(BLOCK_SIZE);                                                       \
      CHECK(name##_blocks[i] != NULL);                                                             \
    }                                                                                              \
  }

static inline void free_blocks(void **blocks) {
  for (int i = 0; i < BLOCKS; i++)
    free(blocks[i]);
}

// Allocates and frees `rounds` blocks of up to 64 KiB.
NOINLINE __attribute__((unused)) static void churn(int rounds) {
  for (int i = 0; i < rounds; i++) {
    void *volatile block = malloc(16 + (size_t)i * 7919 % 65536);
    CHECK(block != NULL);
    free(block);
  }
}

static inline void expect_success(pid_t pid) {
  int status;
  CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

static inline void run_in_child(void (*body)(void)) {
  pid_t pid = fork();
  if (pid == 0) {
    body();
    _exit(0);
  }
  expect_success(pid);
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

static inline void *join_thread(pthread_t thread) {
  void *result;
  CHECK(pthread_join(thread, &result) == 0);
  return result;
}

// Says "ok" and lives on until its input ends, so that a test can have its pages read.
static inline void finish_when_told(void) {
  puts("ok");
  fflush(stdout);
  while (getchar() != EOF)
    continue;
}

// Calls `visit` for each open descriptor that is not a standard stream.
static inline void each_descriptor(void (*visit)(int fd)) {
  for (int fd = 4095; fd > STDERR_FILENO; fd--)
    if (fcntl(fd, F_GETFD) >= 0)
      visit(fd);
}

// Maps a stack with an inaccessible region on each side.
static inline void *guarded_stack(size_t size) {
  const size_t guard = 1 << 20;
  char *area = (char *)mmap(NULL, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(area != MAP_FAILED);
  CHECK(mprotect(area + guard, size, PROT_READ | PROT_WRITE) == 0);
  return area + guard;
}

// Sets a soft limit and returns the previous one.
static inline rlim_t set_limit(int resource, rlim_t value) {
  struct rlimit limit;
  CHECK(getrlimit(resource, &limit) == 0);
  rlim_t previous = limit.rlim_cur;
  limit.rlim_cur = value;
  CHECK(setrlimit(resource, &limit) == 0);
  return previous;
}

#endif
