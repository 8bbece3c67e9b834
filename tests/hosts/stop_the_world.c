// Parks a busy thread in a signal handler again and again, as a garbage collector does, and
// allocates meanwhile. Each thread has its own arena, so the allocator does not mind.
// not-under: jemalloc tcmalloc mimalloc
// may-lose-events: yes
// expect-live: keep_after_pauses 134217728

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_after_pauses)

static sem_t parked, resumed;
static atomic_bool done;
static atomic_long rounds;

static void park(int signal_number) {
  (void)signal_number;
  sem_post(&parked);
  sem_wait(&resumed); // NOLINT(bugprone-signal-handler)
}

static void *mutate(void *argument) {
  for (; !done; rounds++)
    churn(100);
  return argument;
}

int main(void) {
  CHECK(sem_init(&parked, 0, 0) == 0 && sem_init(&resumed, 0, 0) == 0);
  CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = park}, NULL) == 0);
  pthread_t mutator = start_thread(mutate, NULL);
  // A stall in each pause would run into the tests' time limit.
  for (int pause = 0; pause < 200; pause++) {
    for (long seen = rounds; rounds == seen;)
      usleep(50);
    CHECK(pthread_kill(mutator, SIGUSR1) == 0 && sem_wait(&parked) == 0);
    churn(50);
    CHECK(sem_post(&resumed) == 0);
  }
  done = 1;
  join_thread(mutator);
  keep_after_pauses();
  puts("ok");
}
