// Starts processes in the way that its first argument names. Each keep_* function holds 128 MiB.
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "tests/hosts/host.h"

enum { NOBODY = 65534, FORKS_UNDER_LOAD = 50, SPAWNS = 10, PID_REUSES = 4 };

DEFINE_KEEP(keep_in_parent)
DEFINE_KEEP(keep_in_child)
DEFINE_KEEP(keep_for_a_while)

static char **arguments;

static void exec_self(const char *scenario) {
  execl(arguments[0], arguments[0], scenario, (char *)NULL);
  _exit(127);
}

static pid_t spawn_self(char *scenario) {
  pid_t pid;
  char *words[] = {arguments[0], scenario, NULL};
  CHECK(posix_spawn(&pid, words[0], NULL, NULL, words, environ) == 0);
  return pid;
}

static void work_in_child(void) {
  churn(500);
  keep_in_child();
}

static atomic_bool done;

static void *make_load(void *argument) {
  for (; !done; usleep(100))
    churn(200);
  return argument;
}

// The child must find whole a ledger that another thread was changing.
static void replace_inheritance(void) {
  free_blocks(keep_for_a_while_blocks);
  work_in_child();
}

static void fork_under_load(void) {
  keep_for_a_while();
  pthread_t threads[] = {start_thread(make_load, NULL), start_thread(make_load, NULL)};
  for (int i = 0; i < FORKS_UNDER_LOAD; i++)
    run_in_child(replace_inheritance);
  done = 1;
  join_thread(threads[0]);
  join_thread(threads[1]);
  free_blocks(keep_for_a_while_blocks);
}

static void daemonize(void) {
  if (fork() != 0)
    return;
  closefrom(3);
  CHECK(daemon(0, 0) == 0);
  closefrom(3);
  usleep(50000);
  run_in_child(work_in_child);
  work_in_child();
  _exit(0);
}

static void drop_privileges(void) {
  CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void enter_jail(void) {
  char jail[] = "jail.XXXXXX";
  CHECK(mkdtemp(jail) != NULL && chroot(jail) == 0 && chdir("/") == 0);
  drop_privileges();
}

static void jailed_worker(void) {
  enter_jail();
  run_in_child(work_in_child);
  work_in_child();
}

static void jail(void) {
  run_in_child(jailed_worker);
}

static void jail_without_descriptors(void) {
  closefrom(3);
  enter_jail();
  run_in_child(work_in_child);
}

static void exec_as_nobody(void) {
  drop_privileges();
  expect_success(spawn_self("work_in_child"));
}

static void by_vfork(void) {
  for (int i = 0; i < SPAWNS; i++) {
    pid_t pid = vfork();
    if (pid == 0)
      exec_self("work_in_child"); // NOLINT(clang-analyzer-unix.Vfork): it only calls exec
    expect_success(pid);
  }
}

static void by_posix_spawn(void) {
  pid_t pids[SPAWNS];
  for (int i = 0; i < SPAWNS; i++)
    pids[i] = spawn_self("work_in_child");
  for (int i = 0; i < SPAWNS; i++)
    expect_success(pids[i]);
}

static void fail_to_exec(void) {
  keep_in_child();
  CHECK(execlp("no-such-program", "no-such-program", (char *)NULL) == -1 && errno == ENOENT);
}

static void failed_exec(void) {
  run_in_child(fail_to_exec);
}

// `check` is a command line that succeeds only if it is passed on whole.
static void exec_by_variant(int variant) {
  char *check[] = {"/usr/bin/test", "a b", "=", "a b", NULL}, *none[] = {NULL};
  if (variant < 4)
    CHECK(unsetenv("LD_PRELOAD") == 0);
  switch (variant) {
  case 0:
    execl(check[0], check[0], check[1], check[2], check[3], (char *)NULL);
    break;
  case 1:
    execlp("test", check[0], check[1], check[2], check[3], (char *)NULL);
    break;
  case 2:
    execv(check[0], check);
    break;
  case 3:
    execvp("test", check);
    break;
  case 4:
    execle(check[0], check[0], check[1], check[2], check[3], (char *)NULL, none);
    break;
  case 5:
    execve(check[0], check, none);
    break;
  case 6:
    execvpe("test", check, none);
    break;
  case 7:
    execveat(AT_FDCWD, check[0], check, none, 0);
    break;
  default:
    fexecve(open(check[0], O_RDONLY), check, none);
  }
  _exit(127);
}

static void exec_unprofiled(void) {
  keep_for_a_while();
  for (int variant = 0; variant < 9; variant++) {
    pid_t pid = fork();
    if (pid == 0)
      exec_by_variant(variant);
    expect_success(pid);
  }
  free_blocks(keep_for_a_while_blocks);
}

// Neither runs fork handlers. With CLONE_FILES the two processes share their descriptors.
static void raw_clone(void) {
  keep_for_a_while();
  for (int i = 0; i < 3; i++) {
    long flags = SIGCHLD | (i == 2 ? CLONE_FILES : 0);
    pid_t pid = i == 0 ? _Fork() : (pid_t)syscall(SYS_clone, flags, 0, 0, 0, 0);
    if (pid == 0) {
      replace_inheritance();
      _exit(0);
    }
    expect_success(pid);
  }
  free_blocks(keep_for_a_while_blocks);
}

static void be_init(void) {
  CHECK(getpid() == 1);
  run_in_child(work_in_child);
  expect_success(spawn_self("work_in_child"));
  keep_for_a_while();
  exec_self("work_in_child");
}

static void start_namespace(void) {
  CHECK(unshare(CLONE_NEWPID) == 0);
  run_in_child(be_init);
}

static void pid_namespaces(void) {
  run_in_child(start_namespace);
  run_in_child(start_namespace);
}

static void work_and_die(void) {
  work_in_child();
  raise(SIGKILL);
}

// Only for a pid namespace of the test's own.
static void reuse_pid(void) {
  CHECK(getpid() < 100);
  for (int i = 0; i < PID_REUSES; i++) {
    int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
    CHECK(write(fd, "499", 3) == 3 && close(fd) == 0);
    CHECK(waitpid(spawn_self("work_and_die"), NULL, 0) == 500);
    usleep(100000);
  }
}

#define SCENARIO(name)                                                                             \
  { #name, name }

static const struct {
  const char *name;
  void (*run)(void);
} scenarios[] = {
    SCENARIO(fork_under_load),
    SCENARIO(daemonize),
    SCENARIO(jail),
    SCENARIO(jail_without_descriptors),
    SCENARIO(exec_as_nobody),
    SCENARIO(by_vfork),
    SCENARIO(by_posix_spawn),
    SCENARIO(failed_exec),
    SCENARIO(exec_unprofiled),
    SCENARIO(raw_clone),
    SCENARIO(pid_namespaces),
    SCENARIO(reuse_pid),
    SCENARIO(work_in_child),
    SCENARIO(work_and_die),
};

int main(int argc, char **argv) {
  CHECK(argc == 2);
  arguments = argv;
  if (strncmp(argv[1], "work_", 5) != 0)
    keep_in_parent();
  for (size_t i = 0; i < sizeof scenarios / sizeof scenarios[0]; i++)
    if (strcmp(scenarios[i].name, argv[1]) == 0) {
      scenarios[i].run();
      return 0;
    }
  return 2;
}
