#include "src/linux/attach/attach.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/text.h"
#include "src/common/patch_outcomes.h"
#include "src/linux/attach/borrowing.h"
#include "src/linux/attach/live_patch.h"
#include "src/linux/attach/load_library.h"
#include "src/linux/attach/seccomp_check.h"
#include "src/linux/host_process.h"

#define PATIENCE (3 * SECOND)
#define PATIENCE_AT_END (SECOND / 2)

static uint64_t library_find_loaded(const struct address_space *space) {
  return address_space_symbol(space, ATTACH_FUNCTION);
}

static bool has_older_library(const struct address_space *space) {
  return address_space_symbol(space, "heapprof_api_v1") != 0 && library_find_loaded(space) == 0;
}

static bool is_32_bit(const struct target *target) {
  Elf64_Ehdr header = {0};
  int file = openat(target->folder, "exe", O_RDONLY | O_CLOEXEC);
  bool was_read = file >= 0 && read(file, &header, sizeof header) == sizeof header;
  descriptor_close(&file);
  return was_read && header.e_ident[EI_CLASS] != ELFCLASS64;
}

static bool check_program(struct target *target) {
  struct address_space space;
  address_space_read(&space, target);
  if (is_32_bit(target))
    target_fail(target, "it is a 32-bit program.\nBuild it for x86-64 to profile it.");
  else if (space.has_musl)
    target_fail(target, "it runs on musl, and attaching needs glibc.\n" START_IT_PROFILED);
  else if (!space.has_loader && space.libc == NULL)
    target_fail(target, "it is statically linked, so it cannot load the library.\n"
                        "Link it dynamically against libc to profile it.");
  else if (has_older_library(&space))
    target_fail(target, "it has the library of an older heapprof.\n"
                        "Run `heapprof collect --socket PATH` with its HEAPPROF_SOCKET.");
  address_space_free(&space);
  return target->problem == NULL;
}

static bool finish(const struct attachment *attachment, struct target *target, bool succeeded) {
  const char *problem = target->problem != NULL ? target->problem : "it has ended.";
  if (!succeeded && attachment->name[0] != '\0')
    say("cannot attach to %s (pid %d): %s", attachment->name, attachment->pid, problem);
  else if (!succeeded)
    say("cannot attach to pid %d: %s", attachment->pid, problem);
  target_close(target);
  return succeeded;
}

bool attach_open(struct attachment *attachment, pid_t pid) {
  *attachment = (struct attachment){.pid = pid, .connection = -1};
  char path[32];
  snprintf(path, sizeof path, "/proc/%d", pid);
  attachment->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  char *name = attachment->lock < 0 ? NULL : file_text(attachment->lock, "comm", 256);
  if (name != NULL)
    snprintf(attachment->name, sizeof attachment->name, "%.*s", (int)strcspn(name, "\n"), name);
  free(name);

  struct target target = {.folder = -1, .memory = -1};
  if (flock(attachment->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    target_fail(&target, "another `heapprof attach` has it.\nWatch with: heapprof top -p %d", pid);
  return finish(attachment, &target,
                target.problem == NULL && target_open(&target, pid) && check_program(&target));
}

static bool ask(struct borrowed_thread *borrowed, uint64_t function,
                struct attach_request *request) {
  _Static_assert(sizeof *request <= BORROWED_SCRATCH_SIZE, "a request fits in the scratch space");
  uint64_t unused;
  return target_write(borrowed->target, borrowed->scratch, request, sizeof *request) &&
         borrowed_call(borrowed, function, borrowed->scratch, 0, &unused) &&
         target_read(borrowed->target, borrowed->scratch, request, sizeof *request);
}

static bool tell(struct borrowed_thread *borrowed, uint64_t function, enum attach_action action) {
  return ask(borrowed, function, &(struct attach_request){.action = action});
}

struct start {
  struct attachment *attachment;
  const struct attach_options *options;
  struct attach_request request;
};

static void write_request(struct start *start, bool by_path) {
  const struct attach_options *options = start->options;
  struct attach_request *request = &start->request;
  *request = (struct attach_request){.action = ATTACH_START};
  FILE *list = fmemopen(request->settings, sizeof request->settings - 2, "w");
  if (list == NULL)
    abort();
  if (by_path)
    fprintf(list, "HEAPPROF_SOCKET=%s%cHEAPPROF_TOKEN=%s%c", options->socket, 0, options->token, 0);
  for (size_t i = 0; i < options->setting_count; i++)
    fprintf(list, "%s%c", options->settings[i], 0);
  fclose(list);
  memcpy(request->name, start->attachment->name, sizeof request->name);
  struct host_identity host = {.pid = start->attachment->pid, .reader.uid = geteuid()};
  host_process_title(&host, request->command, sizeof request->command);
}

static bool check_answer(struct target *target, const struct attach_request *answer, bool by_path) {
  struct patch_obstacle obstacle =
      patch_obstacle(answer->hello_flags >> WIRE_HELLO_PATCH_SHIFT & WIRE_HELLO_PATCH_MASK);
  switch (answer->result) {
  case ATTACH_DONE:
    return true;
  case ATTACH_HAS_COLLECTOR:
    return target_fail(target,
                       "a collector is already recording it.\nAsk that one: heapprof top -p %d",
                       target->pid);
  case ATTACH_IS_CONFINED:
    return target_fail(target, "it was started with the transport shm, which connects only "
                               "once.\n" START_IT_PROFILED);
  case ATTACH_CANNOT_PATCH:
    return target_fail(target, "its allocator cannot be followed: %s.\n%s", obstacle.cause,
                       obstacle.remedy);
  default:
    return target_fail(target, by_path ? "it cannot reach the collector's socket.\n"
                                         "Give --socket a path that is the same for both."
                                       : "it cannot make a socket.\n"
                                         "Raise its limit on open files, with prlimit.");
  }
}

// Needs Linux 5.6, and the process's first thread.
static int take_descriptor(pid_t pid, int theirs) {
  int process = (int)syscall(SYS_pidfd_open, pid, 0);
  int ours = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, theirs, 0);
  descriptor_close(&process);
  return ours;
}

static bool start_recording(struct borrowed_thread *borrowed, const struct address_space *space,
                            void *context) {
  struct start *start = context;
  struct target *target = borrowed->target;
  uint64_t function = library_find_loaded(space);
  if (function == 0 && (function = library_load(borrowed, space, start->options->library)) == 0)
    return false;
  write_request(start, false);
  if (!ask(borrowed, function, &start->request) || !check_answer(target, &start->request, false))
    return false;
  start->attachment->connection = take_descriptor(target->pid, start->request.far_end);
  if (start->attachment->connection >= 0)
    return tell(borrowed, function, ATTACH_CLOSE_FAR_END);
  write_request(start, true);
  return ask(borrowed, function, &start->request) && check_answer(target, &start->request, true);
}

static bool read_patches(struct attachment *attachment, const struct target *target,
                         const struct attach_request *answer) {
  bool good = answer->patch_count <= MOST_PATCHES &&
              target_read(target, answer->patches, attachment->patches,
                          answer->patch_count * sizeof(struct patch));
  for (size_t i = 0; good && i < answer->patch_count; i++)
    good = attachment->patches[i].size <= PATCH_MAX_SIZE;
  attachment->patch_count = good ? answer->patch_count : 0;
  return good;
}

bool attach_start(struct attachment *attachment, const struct attach_options *options) {
  struct target target;
  struct start start = {.attachment = attachment, .options = options};
  thread_list spared = {0};
  bool started =
      target_open(&target, attachment->pid) && seccomp_check(&target, &spared) &&
      borrow_a_thread(&target, PATIENCE, start_recording, &start, &attachment->borrowed_for);
  bool may_run_hooks = started && seccomp_check_spared(&target, &spared);
  free(spared.items);
  if (!started)
    return finish(attachment, &target, false);
  attachment->was_recording = !(start.request.hello_flags & WIRE_HELLO_ATTACHED);
  bool was_read = may_run_hooks && read_patches(attachment, &target, &start.request);
  struct live_patch job = {&target, attachment->patches, attachment->patch_count, .removes = false};
  if (finish(attachment, &target, was_read && live_patch_apply(&job))) {
    attachment->stopped_for = job.stopped_for;
    return true;
  }
  descriptor_close(&attachment->connection);
  attach_stop(attachment, attachment->pid);
  return false;
}

static bool stop_recording(struct borrowed_thread *borrowed, const struct address_space *space,
                           __attribute__((unused)) void *context) {
  uint64_t function = library_find_loaded(space);
  return function != 0 && tell(borrowed, function, ATTACH_STOP);
}

static bool has_library(const struct target *target) {
  struct address_space space;
  address_space_read(&space, target);
  bool has = library_find_loaded(&space) != 0;
  address_space_free(&space);
  return has;
}

// Stops the library before removing the patches, while frees are still seen. If no thread can be
// borrowed for that, the library stops once a hook finds the collector gone; until then it only
// keeps its descriptors and its ledger.
void attach_stop(const struct attachment *attachment, pid_t pid) {
  struct target target;
  uint64_t unused;
  if (attachment->was_recording)
    return;
  if (target_open(&target, pid) && has_library(&target) && seccomp_check(&target, NULL))
    borrow_a_thread(&target, PATIENCE_AT_END, stop_recording, NULL, &unused);
  target_close(&target);

  struct live_patch job = {&target, attachment->patches, attachment->patch_count, .removes = true};
  bool is_restored = target_open_even_if_stopped(&target, pid) &&
                     (!has_library(&target) || live_patch_apply(&job));
  thread_list threads = target_threads(&target);
  if (!is_restored && threads.count > 0)
    say("pid %d keeps its patches, which only pass calls on: %s", pid, target.problem);
  free(threads.items);
  target_close(&target);
}
