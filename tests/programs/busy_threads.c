// Ten threads that would each notice a careless tracer. It answers each line of input once all of
// them have gone on, and aborts at the first thing that is wrong.
// usage: busy_threads [eintr]; with that word, a wait may return EINTR.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <threads.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                                      \
      abort();                                                                                     \
    }                                                                                              \
  } while (0)

enum { THREADS = 10, TRANSFER = 1 << 20, SLOTS = 64 };

static _Atomic long rounds[THREADS];
static int allows_eintr, ends[2];
static void (*volatile saved_free)(void *);

static void allocate(long self) {
  static __thread unsigned char *blocks[SLOTS];
  for (size_t i = 0; i < SLOTS; i++) {
    size_t size = 16 + (rounds[self] * 131 + i * 977) % 20000;
    REQUIRE(blocks[i] == NULL || (blocks[i][0] == i && blocks[i][15] == i));
    saved_free(blocks[i]);
    unsigned char *block = i % 3 == 0 ? calloc(1, size) : malloc(size / 2 + 1);
    blocks[i] = memset(realloc(block, size), (int)i, 16);
  }
}

static void keep_registers(long self) {
  errno = (int)self + 1000;
#ifdef __x86_64__
  long wrong;
  __asm__ volatile("movq %1, %%xmm0; pshufd $0x44, %%xmm0, %%xmm0; movdqa %%xmm0, %%xmm1\n"
                   "mov $2000000, %%ecx; 1: dec %%ecx; jnz 1b\n"
                   "movq %%xmm0, %0; psrldq $8, %%xmm1; movq %%xmm1, %%rcx\n"
                   "sub %1, %0; sub %1, %%rcx; or %%rcx, %0"
                   : "=&r"(wrong)
                   : "r"(rounds[self] + 7)
                   : "rcx", "xmm0", "xmm1", "cc", "memory");
  REQUIRE(wrong == 0);
#endif
  REQUIRE(errno == self + 1000);
}

static void wait_for_events(long self) {
  int set = epoll_create1(0);
  errno = (int)self;
  int result = epoll_wait(set, &(struct epoll_event){0}, 1, 20);
  REQUIRE(result == 0 ? errno == self : allows_eintr && errno == EINTR);
  close(set);
}

static void send_much(__attribute__((unused)) long self) {
  static char bytes[TRANSFER];
  ssize_t sent = write(ends[1], bytes, sizeof bytes);
  REQUIRE(sent == sizeof bytes || (allows_eintr && sent > 0));
}

static void receive_slowly(__attribute__((unused)) long self) {
  static char bytes[TRANSFER];
  REQUIRE(read(ends[0], bytes, sizeof bytes) > 0);
  usleep(500);
}

static void *map_a_page(void *unused) {
  char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *page = 1;
  REQUIRE(munmap(page, 4096) == 0);
  return unused;
}

static int do_nothing(void *unused) {
  return unused == NULL ? 7 : 0;
}

static void start_a_thread(__attribute__((unused)) long self) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, map_a_page, NULL) == 0 && pthread_join(thread, NULL) == 0);
  int result;
  REQUIRE(thrd_create(&thread, do_nothing, NULL) == thrd_success &&
          thrd_join(thread, &result) == thrd_success && result == 7);
  usleep(1000);
}

static void *work(void *argument) {
  static void (*const jobs[THREADS])(long) = {
      allocate,       allocate,  allocate,       keep_registers,  wait_for_events,
      start_a_thread, send_much, receive_slowly, wait_for_events, keep_registers};
  long self = (long)argument;
  for (sigset_t mask;; rounds[self]++) {
    jobs[self](self);
    REQUIRE(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigisemptyset(&mask));
  }
  return NULL;
}

int main(int argc, char **argv) {
  allows_eintr = argc > 1 && strcmp(argv[1], "eintr") == 0;
  saved_free = free;
  REQUIRE(pipe(ends) == 0 && nice(10) >= 0);
  pthread_t thread;
  for (long i = 0; i < THREADS; i++)
    REQUIRE(pthread_create(&thread, NULL, work, (void *)i) == 0);
  for (char line[16]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
    for (size_t i = 0; i < THREADS; i++)
      for (long seen = rounds[i]; rounds[i] == seen;)
        usleep(200);
    puts("ok");
  }
  _exit(0);
}
