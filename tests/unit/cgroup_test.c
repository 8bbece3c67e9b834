// Ordinary files stand in for cgroups here, so that both versions are covered on any machine.
// tests/e2e/test_flight.py uses a real one.
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/memory.h"
#include "src/linux/cgroup.h"
#include "src/linux/cgroup_tree.h"
#include "tests/unit/unit.h"

static char folder_name[32];
static int folder;

static void put(const char *path, const char *text) {
  assert_int_equal(file_save(folder, path, text, strlen(text), REPLACE_EXISTING), 0);
}

static int make_cgroup(const char *path) {
  mkdirat(folder, path, 0700);
  char *members = must_format("%s/cgroup.procs", path);
  put(members, "");
  free(members);
  return openat(folder, path, O_PATH | O_CLOEXEC);
}

static int make_folder(__attribute__((unused)) void **state) {
  strcpy(folder_name, "/tmp/heapprof-cgroup.XXXXXX");
  folder = open(mkdtemp(folder_name), O_PATH | O_CLOEXEC);
  return folder < 0;
}

static int remove_one(const char *path, __attribute__((unused)) const struct stat *status,
                      __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk) {
  return remove(path);
}

static int remove_folder(__attribute__((unused)) void **state) {
  close(folder);
  return nftw(folder_name, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void assert_path(const char *mountinfo, const char *membership, const char *expected) {
  char *copy = must_copy_text(mountinfo);
  struct cgroup_mount mount = cgroup_mount_parse(copy);
  char *path = cgroup_path(&mount, membership);
  assert_string_equal(path != NULL ? path : "none", expected);
  free(path);
  cgroup_mount_free(&mount);
  free(copy);
}

TEST(finds_the_memory_hierarchy) {
  const char *unified = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
  const char *hybrid = "30 24 0:26 / /c/unified rw - cgroup2 cgroup2 rw\n"
                       "31 24 0:27 / /c/cpu rw - cgroup cgroup rw,cpu\n"
                       "32 24 0:28 /docker/a /c/memory rw - cgroup cgroup rw,memory\n";
  assert_path(unified, "0::/system.slice/a:b.service\n", "/sys/fs/cgroup/system.slice/a:b.service");
  assert_path(unified, "0::/../neighbour\n", "none");
  assert_path(hybrid, "5:cpu:/x\n4:memory:/docker/a/job\n0::/y\n", "/c/memory/job");
  assert_path(hybrid, "4:memory:/docker/ab\n", "none");
  assert_path("1 0 8:1 / / rw - ext4 /dev/sda rw\n", "0::/\n", "none");
}

TEST(reads_both_versions) {
  int new = make_cgroup("new"), old = make_cgroup("old");
  put("new/memory.max", "max\n");
  put("old/memory.limit_in_bytes", "9223372036854771712\n");
  assert_int_equal(cgroup_limit(new) + cgroup_limit(old), 0);
  put("new/memory.max", "4096\n");
  put("new/memory.current", "900\n");
  put("new/memory.stat", "anon 1\nfile 77\ninactive_file 20\nactive_file 3\n");
  put("old/memory.stat", "cache 1\ninactive_file 1\nactive_file 1\ntotal_inactive_file 40\n"
                         "total_active_file 5\n");
  assert_int_equal(cgroup_limit(new), 4096);
  assert_int_equal(cgroup_usage(new), 900);
  assert_int_equal(cgroup_file_cache(new), 23);
  assert_int_equal(cgroup_file_cache(old), 45);
  close(new);
  close(old);
}

TEST(a_kill_is_claimed_once_and_only_while_fresh) {
  struct cgroup_tree tree = {0};
  close(make_cgroup("slice"));
  int fd = make_cgroup("slice/unit");
  put("slice/memory.max", "1000\n");
  put("slice/memory.events", "low 0\noom 9\noom_kill 7\noom_group_kill 0\n");
  put("slice/unit/memory.max", "5000\n");
  put("slice/unit/memory.events", "low 0\noom_kill 2\n");
  struct cgroup_node *unit = cgroup_tree_add(&tree, fd);
  assert_int_equal(tree.nodes.count, 2);
  assert_int_equal(cgroup_lowest_limit(unit), 1000);
  assert_false(cgroup_claim_kill(unit, SECOND));

  put("slice/memory.events", "low 0\noom_kill 8\n"); // in another unit
  assert_false(cgroup_claim_kill(unit, 2 * SECOND));
  put("slice/unit/memory.events", "low 0\noom_kill 3\n");
  assert_true(cgroup_claim_kill(unit, 3 * SECOND));
  assert_false(cgroup_claim_kill(unit, 3 * SECOND));

  put("slice/unit/memory.events", "low 0\noom_kill 4\n");
  cgroup_tree_refresh(&tree, 4 * SECOND);
  assert_false(cgroup_claim_kill(unit, 60 * SECOND));

  unlinkat(folder, "slice/unit/memory.events", 0); // the unit's cgroup has been removed
  put("slice/memory.events", "low 0\noom_kill 9\n");
  assert_true(cgroup_claim_kill(unit, 61 * SECOND));
  cgroup_tree_release(&tree, unit);
  assert_int_equal(tree.nodes.count, 0);
}

TEST(a_swinging_level_is_recorded_ever_more_rarely) {
  struct threshold threshold = {0};
  unsigned crossings = 0;
  for (uint64_t now = 0; now < 3600 * SECOND; now += 100 * MILLISECOND) {
    assert_false(threshold_is_crossed(&threshold, 1000, 0, now));
    crossings += threshold_is_crossed(&threshold, 1000, 1000, now);
  }
  assert_int_equal(crossings, 20); // ten in the first 511 s, and then one in 300 s
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(finds_the_memory_hierarchy),
      cmocka_unit_test(reads_both_versions),
      cmocka_unit_test(a_kill_is_claimed_once_and_only_while_fresh),
      cmocka_unit_test(a_swinging_level_is_recorded_ever_more_rarely),
  };
  return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
