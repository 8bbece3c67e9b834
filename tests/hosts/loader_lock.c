// Allocates, and forks a child that allocates, while another thread waits in a
// dl_iterate_phdr callback for a mutex that the allocating thread holds.
// expect-live: keep_while_loader_locked 134217728
// expect-live: keep_in_child 134217728
// expect-live: churn 0

#include <link.h>
#include <semaphore.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_while_loader_locked)
DEFINE_KEEP(keep_in_child)

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static sem_t walking;
static int modules;

static int record_module(struct dl_phdr_info *info, size_t size, void *arg) {
  (void)info, (void)size, (void)arg;
  sem_post(&walking);
  pthread_mutex_lock(&registry);
  churn(200);
  modules++;
  pthread_mutex_unlock(&registry);
  return 0;
}

static void *walk_modules(void *arg) {
  dl_iterate_phdr(record_module, NULL);
  return arg;
}

int main(void) {
  CHECK(sem_init(&walking, 0, 0) == 0);
  pthread_mutex_lock(&registry);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, walk_modules, NULL) == 0);
  CHECK(sem_wait(&walking) == 0);

  churn(2000);
  run_in_child(keep_in_child);
  keep_while_loader_locked();

  pthread_mutex_unlock(&registry);
  CHECK(pthread_join(thread, NULL) == 0);
  CHECK(modules > 0);
  puts("ok");
  return 0;
}
