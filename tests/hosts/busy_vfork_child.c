// A vfork child allocates in its parent's heap, closes every descriptor, and calls exit where it
// should call _exit. The parent then replaces itself.
// expect-live: keep_before_exec 0
// expect-live: keep_after_exec 134217728

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_before_exec)
DEFINE_KEEP(keep_after_exec)

int main(int argc, char **argv) {
  if (argc > 1) {
    keep_after_exec();
    puts("ok");
    return 0;
  }
  // NOLINTBEGIN(clang-analyzer-unix.Vfork): real programs do this
  pid_t pid = vfork();
  if (pid == 0) {
    closefrom(3);
    churn(2000);
    exit(0);
  }
  // NOLINTEND(clang-analyzer-unix.Vfork)
  expect_success(pid);
  keep_before_exec();
  execl(argv[0], argv[0], "again", (char *)NULL);
  return 1;
}
