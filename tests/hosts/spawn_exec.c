// Starts helpers with posix_spawn, vfork and popen, with the environment kept,
// trimmed or emptied, and carries on after an exec that fails.
// expect-live: keep_in_helper 268435456
// expect-live: keep_after_failed_exec 134217728
// expect-live: churn 0

#include <spawn.h>
#include <string.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_in_helper)
DEFINE_KEEP(keep_after_failed_exec)

static const char self[] = "/proc/self/exe";

static void spawn(char *mode, char **env) {
  char *args[] = {"helper", mode, NULL};
  pid_t pid;
  CHECK(posix_spawn(&pid, self, NULL, NULL, args, env) == 0);
  expect_success(pid);
}

static void vfork_and_exec(void) {
  char *args[] = {"helper", "keep", NULL};
  pid_t pid = vfork();
  if (pid == 0) {
    // The child shares the parent's memory but has its own descriptors.
    // NOLINTBEGIN(clang-analyzer-unix.Vfork): real programs do this
    for (int fd = 3; fd < 1100; fd++)
      close(fd);
    // NOLINTEND(clang-analyzer-unix.Vfork)
    execv(self, args);
    _exit(127);
  }
  expect_success(pid);
}

int main(int argc, char **argv) {
  churn(2000);
  if (argc > 1) {
    if (strcmp(argv[1], "keep") == 0)
      keep_in_helper();
    return 0;
  }

  spawn("keep", environ);
  vfork_and_exec();

  char *env[16] = {NULL};
  spawn("idle", env);
  int count = 0;
  for (char **var = environ; *var != NULL && count < 15; var++)
    if (strncmp(*var, "LD_", 3) == 0)
      env[count++] = *var;
  spawn("idle", env);

  char reply[64] = "";
  FILE *shell = popen("echo hello", "r");
  CHECK(shell != NULL);
  CHECK(fread(reply, 1, sizeof reply - 1, shell) == 6);
  CHECK(pclose(shell) == 0 && strcmp(reply, "hello\n") == 0);

  CHECK(clearenv() == 0);
  CHECK(execv("/no/such/program", argv) == -1 && errno == ENOENT);
  keep_after_failed_exec();
  puts("ok");
  return 0;
}
