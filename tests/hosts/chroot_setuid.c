// Moves into an empty root directory, drops to an unprivileged user and forks
// a worker there. Without the privilege to do so it only changes directory.
// expect-live: keep_in_jail 134217728
// expect-live: keep_in_jailed_worker 134217728
// expect-live: churn 0

#include <grp.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_in_jail)
DEFINE_KEEP(keep_in_jailed_worker)

enum { NOBODY = 65534 };

int main(void) {
  const char *temp = getenv("TMPDIR");
  char jail[4096];
  snprintf(jail, sizeof jail, "%s/jail.XXXXXX", temp ? temp : "/tmp");
  CHECK(mkdtemp(jail) != NULL && chdir(jail) == 0 && rmdir(jail) == 0);

  if (chroot(".") != 0)
    puts("note: chroot is not permitted");
  if (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
    puts("note: changing user is not permitted");
  fflush(stdout);

  churn(2000);
  run_in_child(keep_in_jailed_worker);
  keep_in_jail();
  puts("ok");
  return 0;
}
