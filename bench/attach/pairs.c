// With a count, makes that many pairs of malloc and free. Without, keeps ten threads at work.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) static void make_pairs(long count) {
  for (long i = 0; i < count; i++) {
    void *volatile block = malloc(80);
    free(block);
  }
}

static void *work(void *unused) {
  while (usleep(1000) == 0)
    make_pairs(100);
  return unused;
}

int main(int argc, char **argv) {
  if (argc > 1) {
    make_pairs(strtol(argv[1], NULL, 10));
    return 0;
  }
  for (int i = 1; i < 10; i++)
    pthread_create(&(pthread_t){0}, NULL, work, NULL);
  work(NULL);
}
