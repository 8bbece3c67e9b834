// The binaries here are copies of this program.
#include "tests/unit/unit.h"

#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/worker.h"
#include "src/symbols/fault_guard.h"
#include "tests/symbols/modules.h"

enum { STRANGER = 54321, OTHER_STRANGER = 54322, CLUB = 54323 };

static char *program, folder[64];
static size_t program_size, descriptors_at_start;
static struct binary_store *store;
static struct wire_module *module; // of "copy"
static struct host_identity host;

static void settle(void) {
  assert_true(store == NULL || worker_catch_up(binary_store_opener(store)));
}

static size_t open_descriptors(void) {
  settle();
  glob_t found;
  assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
  size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}

static void write_copy(const char *name) {
  assert_int_equal(file_save(AT_FDCWD, name, program, program_size, REPLACE_EXISTING), 0);
  assert_int_equal(chmod(name, 0644), 0);
}

static struct wire_module *describe(const char *name) {
  char *path = must_format("%s/%s", folder, name);
  struct wire_module *described = module_of_file(path);
  free(path);
  return described;
}

static int start(__attribute__((unused)) void **state) {
  descriptors_at_start = open_descriptors();
  strcpy(folder, "/tmp/heapprof-test-XXXXXX");
  assert_true(mkdtemp(folder) != NULL && chmod(folder, 0755) == 0 && chdir(folder) == 0);
  write_copy("copy");
  module = describe("copy");
  host = ended_host(geteuid());
  store = binary_store_new(NULL);
  return 0;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *at) {
  return remove(path);
}

static int stop(__attribute__((unused)) void **state) {
  binary_store_free(store);
  store = NULL;
  free(module);
  assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
  assert_int_equal(open_descriptors(), descriptors_at_start);
  return 0;
}

static const char *name_of(struct binary *binary, const void *function) {
  const struct source_line *lines;
  size_t count = binary_resolve(binary, (uintptr_t)function - _r_debug.r_map->l_addr, &lines);
  return count == 0 ? "none" : lines[count - 1].function;
}

static struct binary *open_named(void) {
  struct binary *binary = binary_open(store, &host, module);
  assert_string_equal(name_of(binary, start), "start");
  assert_null(binary_problem(binary));
  return binary;
}

static void assert_problem(struct binary *binary, const char *words) {
  assert_string_equal(name_of(binary, stop), "none");
  const char *problem = binary_problem(binary);
  if (problem == NULL || strstr(problem, words) == NULL)
    fail_msg("expected \"%s\" in \"%s\"", words, problem == NULL ? "" : problem);
}

static void assert_refused(const char *words) {
  struct binary *binary = binary_open(store, &host, module);
  assert_problem(binary, words);
  binary_release(binary);
}

TEST(one_build_is_held_once_and_let_go) {
  write_copy("twin");
  struct wire_module *twin_module = describe("twin");
  struct binary *first = open_named(), *twin = binary_open(store, &host, twin_module);
  assert_ptr_equal(open_named(), first);
  assert_string_equal(binary_path(twin), twin_module->path);
  assert_ptr_equal(name_of(twin, stop), name_of(first, stop));
  assert_int_equal(open_descriptors(), descriptors_at_start + 1);
  binary_release(first);
  binary_release(first);
  binary_release(twin);
  assert_int_equal(open_descriptors(), descriptors_at_start);
  free(twin_module);
}

TEST(a_file_that_is_held_may_be_deleted) {
  struct binary *binary = binary_open(store, &host, module);
  settle();
  unlink("copy");
  assert_ptr_equal(open_named(), binary);
  binary_release(binary);
  binary_release(binary);
  assert_refused("deleted");
}

TEST(another_file_in_its_place_gives_no_names) {
  module->build_id[0] ^= 1;
  assert_refused("replaced");
  assert_true(unlink("copy") == 0 && mkfifo("copy", 0600) == 0);
  assert_refused("replaced");
  assert_true(unlink("copy") == 0 && symlink("/dev/zero", "copy") == 0);
  assert_refused("replaced");
}

TEST(a_file_that_changes_keeps_only_the_names_already_given) {
  struct binary *read = open_named();
  assert_int_equal(truncate("copy", 100), 0);
  assert_problem(read, "overwritten");
  assert_string_equal(name_of(read, start), "start");

  write_copy("copy");
  struct binary *unread = binary_open(store, &host, module);
  settle();
  usleep(FILE_TIME_LAG / 1000);
  int fd = open("copy", O_WRONLY);
  assert_true(pwrite(fd, "\177", 1, 0) == 1 && close(fd) == 0);
  assert_problem(unread, "overwritten");
  open_named(); // the next host brings the file as it is now
}

TEST(the_vdso_is_no_cause_for_a_warning) {
  strcpy(module->path, "linux-vdso.so.1");
  struct binary *binary = binary_open(store, &host, module);
  assert_string_equal(name_of(binary, stop), "none");
  assert_null(binary_problem(binary));
}

TEST(a_truncated_file_says_so) {
  assert_int_equal(truncate("copy", (off_t)program_size / 2), 0);
  assert_refused("damaged");
}

struct stuck_job {
  struct job job;
  int ends[2];
};

static void wait_for_byte(struct job *job) {
  char byte;
  assert_int_equal(read(OWNER_OF(job, struct stuck_job, job)->ends[0], &byte, 1), 1);
}

// The job stands for an open on a file system that hangs.
TEST(a_stuck_opener_delays_only_names) {
  struct stuck_job stuck = {.job.run = wait_for_byte};
  assert_int_equal(pipe(stuck.ends), 0);
  worker_submit(binary_store_opener(store), &stuck.job);
  struct binary *binary = binary_open(store, &host, module);
  assert_problem(binary, "in time");
  assert_false(binary_answer_is_final(binary));
  assert_int_equal(write(stuck.ends[1], "", 1), 1);
  while (!worker_catch_up(binary_store_opener(store)))
    usleep(1000);
  assert_string_equal(name_of(binary, stop), "stop");
  assert_true(binary_answer_is_final(binary));
  close(stuck.ends[0]);
  close(stuck.ends[1]);
}

static const char *program_name_when_called(const char *name) {
  snprintf(host.name, sizeof host.name, "%s", name);
  module->is_executable = true;
  return basename(binary_path(open_named()));
}

TEST(a_program_goes_by_the_link_that_started_it) {
  write_copy("unrelated");
  assert_true(symlink("copy", "server") == 0 && symlink("copy", "cop") == 0);
  assert_string_equal(program_name_when_called("server"), "server");
  assert_string_equal(program_name_when_called("cop"), "copy");
  assert_string_equal(program_name_when_called("unrelated"), "copy");
}

static void touch(void *address) {
  *(volatile char *)address;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void touch_under_lock(void *address) {
  pthread_mutex_lock(&lock);
  touch(address);
  pthread_mutex_unlock(&lock);
}

TEST(a_read_past_the_end_of_a_file_leaves_no_lock_held) {
  int fd = open("copy", O_RDWR);
  void *mapping = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
  assert_int_equal(fault_guard_run(touch_under_lock, mapping), FAULT_NONE);
  assert_true(ftruncate(fd, 0) == 0 && close(fd) == 0);
  assert_int_equal(fault_guard_run(touch_under_lock, mapping), FAULT_READ_ZEROS);
  assert_true(pthread_mutex_trylock(&lock) == 0 && pthread_mutex_unlock(&lock) == 0);
  munmap(mapping, 1);
}

static void release(void *address) {
  free(address);
  pause();
}

TEST(a_wild_address_is_survived_unless_it_is_in_malloc) {
  char *closed = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_int_equal(fault_guard_run(touch, closed), FAULT_CUT_SHORT);
  pid_t child = fork();
  if (child == 0) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL);
    _exit(fault_guard_run(release, closed + 64));
  }
  int status;
  assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
  munmap(closed, 4096);
}

TEST(a_file_without_a_build_id_must_be_older_than_its_host) {
  char *id = memmem(program, program_size, module->build_id, module->build_id_size);
  assert_non_null(id);
  char *owner = id - sizeof "GNU";
  *owner = 'X';
  write_copy("copy");
  *owner = 'G';
  module->build_id_size = 0;
  host.exec_time = clock_now() - SECOND;
  assert_refused("no build id");
  host = ended_host(geteuid());
  open_named();
}

TEST(another_user_gets_only_what_it_could_read) {
  struct binary *ours = open_named();
  host = ended_host(STRANGER);
  assert_int_equal(chmod("copy", 0600), 0);
  assert_refused("may not be read");
  assert_true(chmod("copy", 0644) == 0 && chmod(folder, 0700) == 0);
  assert_refused("may not be read");
  assert_int_equal(chmod(folder, 0755), 0);
  struct binary *theirs = open_named();
  assert_ptr_not_equal(name_of(theirs, stop), name_of(ours, stop));
}

TEST(no_link_in_proc_leads_another_user_into_a_closed_folder) {
  int fd = open("copy", O_RDONLY);
  assert_int_equal(chmod(folder, 0700), 0);
  char *paths[] = {must_format("/proc/self/fd/%d", fd), must_format("/proc/self/cwd/copy")};
  struct credentials stranger = ended_host(STRANGER).reader;
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    assert_true(host_file_open(&stranger, OWN_ROOT, paths[i], 0) < 0);
    free(paths[i]);
  }
  close(fd);
}

TEST(root_reads_with_the_groups_of_the_host_and_then_with_its_own_rights) {
  if (geteuid() != 0) {
    print_message("needs root\n");
    skip();
  }
  assert_true(chown("copy", OTHER_STRANGER, CLUB) == 0 && chmod("copy", 0640) == 0);
  host = ended_host(STRANGER);
  assert_refused("may not be read");
  host.reader.groups[host.reader.group_count++] = CLUB;
  open_named();
  host = ended_host(0);
  open_named();
}

TEST(a_forged_build_id_names_nothing_for_anyone_else) {
  for (char *at = program; (at = memmem(at, program + program_size - at, "stop", 5)) != NULL;)
    *at = '\1';
  write_copy("forged");
  for (char *at = program; (at = memmem(at, program + program_size - at, "\1top", 5)) != NULL;)
    *at = 's';
  struct wire_module *forged = describe("forged");
  struct host_identity forger = ended_host(STRANGER);
  assert_string_not_equal(name_of(binary_open(store, &forger, forged), stop), "stop");
  assert_string_equal(name_of(open_named(), stop), "stop");
  free(forged);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(__attribute__((unused)) int argc, char **argv) {
  if (file_load(AT_FDCWD, argv[0], SIZE_MAX, &program, &program_size) != 0)
    return 1;
  const struct CMUnitTest tests[] = {
      CASE(one_build_is_held_once_and_let_go),
      CASE(a_file_that_is_held_may_be_deleted),
      CASE(another_file_in_its_place_gives_no_names),
      CASE(a_file_that_changes_keeps_only_the_names_already_given),
      CASE(the_vdso_is_no_cause_for_a_warning),
      CASE(a_stuck_opener_delays_only_names),
      CASE(a_program_goes_by_the_link_that_started_it),
      CASE(a_truncated_file_says_so),
      CASE(a_read_past_the_end_of_a_file_leaves_no_lock_held),
      CASE(a_wild_address_is_survived_unless_it_is_in_malloc),
      CASE(a_file_without_a_build_id_must_be_older_than_its_host),
      CASE(another_user_gets_only_what_it_could_read),
      CASE(no_link_in_proc_leads_another_user_into_a_closed_folder),
      CASE(root_reads_with_the_groups_of_the_host_and_then_with_its_own_rights),
      CASE(a_forged_build_id_names_nothing_for_anyone_else),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
