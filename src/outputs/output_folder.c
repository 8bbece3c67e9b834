#include "src/outputs/output_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/text.h"
#include "src/linux/host_files.h"
#include "src/model/recording_file.h"
#include "src/report/gaps.h"

static const char *const own_files[] = {EXIT_PROFILE, PEAK_PROFILE, MAPPED_PROFILE, RECORDING_FILE,
                                        RECORDING_1_FILE};

static int make_folders(struct output_folder *folder) {
  char *path = folder->path;
  for (char *slash = path; *slash != '\0' && (slash = strchr(slash + 1, '/')) != NULL;) {
    *slash = '\0';
    folder->created |= mkdir(path, 0777) == 0;
    *slash = '/';
  }
  if (mkdir(path, 0777) == 0)
    folder->created = true;
  else if (errno != EEXIST)
    return -errno;
  folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return folder->fd < 0 ? -errno : 0;
}

// Permission bits do not show a read-only mount, a full disk or /proc, so try it.
static int try_writing(const struct output_folder *folder) {
  char *name = must_format(".heapprof-%d.probe", getpid());
  int fd = openat(folder->fd, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
  int result = fd < 0 ? -errno : write_all(fd, "", 1);
  if (fd >= 0) {
    close(fd);
    unlinkat(folder->fd, name, 0);
  }
  free(name);
  return result;
}

static const char *earlier_file(const struct output_folder *folder) {
  struct stat status;
  for (size_t i = 0; i < COUNT_OF(own_files); i++)
    if (fstatat(folder->fd, own_files[i], &status, AT_SYMLINK_NOFOLLOW) == 0)
      return own_files[i];
  return NULL;
}

static int set_aside(const struct output_folder *folder) {
  char name[32];
  for (unsigned number = 1;; number++) {
    snprintf(name, sizeof name, "earlier.%u", number);
    if (mkdirat(folder->fd, name, 0777) == 0)
      break;
    if (errno != EEXIST)
      return -errno;
  }
  int result = 0;
  for (const char *file; result == 0 && (file = earlier_file(folder)) != NULL;) {
    char *target = must_format("%s/%s", name, file);
    result = renameat(folder->fd, file, folder->fd, target) == 0 ? 0 : -errno;
    free(target);
  }
  if (result == 0)
    say("moved the earlier profiles to %s/%s.", folder->path, name);
  return result;
}

// Done at the start, so that if this run fails the earlier files cannot be mistaken for its output.
static int remove_earlier(const struct output_folder *folder) {
  for (const char *file; (file = earlier_file(folder)) != NULL;)
    if (unlinkat(folder->fd, file, 0) != 0)
      return -errno;
  return 0;
}

// Fails only if another collector holds it: some file systems have no locks.
static bool lock(const struct output_folder *folder) {
  return flock(folder->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

// Makes and locks the folder, and clears it of an earlier collector's files.
static int claim(struct output_folder *folder, enum earlier_files earlier) {
  int result = make_folders(folder);
  if (result != 0)
    return result;
  if (!lock(folder))
    return -EBUSY;
  if (earlier_file(folder) == NULL)
    return 0;
  if (earlier == EARLIER_REFUSE)
    return -EEXIST;
  return earlier == EARLIER_SET_ASIDE ? set_aside(folder) : remove_earlier(folder);
}

void output_folder_clear(const char *path) {
  struct output_folder folder = {.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (folder.fd >= 0 && lock(&folder))
    remove_earlier(&folder);
  descriptor_close(&folder.fd);
}

// Keeps the descriptor's number, of which others hold copies.
static int claim_again(const struct output_folder *folder) {
  struct output_folder again = {.path = must_copy_text(folder->path), .fd = -1};
  int result = claim(&again, EARLIER_SET_ASIDE);
  if (result == 0)
    dup3(again.fd, folder->fd, O_CLOEXEC);
  descriptor_close(&again.fd);
  free(again.path);
  return result;
}

bool output_folder_open(struct output_folder *folder, const char *path, enum earlier_files earlier,
                        bool may_be_full) {
  *folder = (struct output_folder){.path = must_copy_text(path), .fd = -1};
  for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
    folder->path[end - 1] = '\0';
  int claimed = claim(folder, earlier), result = claimed == 0 ? try_writing(folder) : claimed;
  if (result == 0)
    return true;
  if (may_be_full && (result == -ENOSPC || result == -EDQUOT)) {
    say("cannot write into %s yet: %s.\nCollecting all the same; make room there before the end.",
        folder->path, strerror(-result));
    if (claimed != 0) { // every write fails with ENOTDIR, until one can claim the folder
      descriptor_close(&folder->fd);
      folder->fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
    return true;
  }
  if (claimed == -EBUSY)
    say("another heapprof is writing into %s.\nChoose another folder with -o.", folder->path);
  else if (claimed == -EEXIST && earlier == EARLIER_REFUSE)
    say("%s/%s already exists.\nChoose another folder with -o, or add --force to overwrite it.",
        folder->path, earlier_file(folder));
  else
    say("cannot write into %s: %s.\nChoose a folder that you can write to with -o.", folder->path,
        strerror(-result));
  output_folder_close(folder);
  return false;
}

void output_folder_restore(const struct output_folder *folder) {
  if (try_writing(folder) == -ENOENT)
    claim_again(folder);
}

int output_folder_write(const struct output_folder *folder, const char *name, const void *data,
                        size_t size) {
  int result = file_save(folder->fd, name, data, size, REPLACE_EXISTING);
  if (result == -ENOTDIR && (result = claim_again(folder)) == 0)
    result = file_save(folder->fd, name, data, size, REPLACE_EXISTING);
  return result;
}

void output_folder_close(struct output_folder *folder) {
  if (folder->path == NULL)
    return;
  if (folder->fd >= 0)
    close(folder->fd);
  if (folder->created)
    rmdir(folder->path);
  free(folder->path);
  folder->path = NULL;
}

// Takes over `data`.
static bool save(const struct output_folder *folder, const char *name, void *data, size_t size) {
  int result = output_folder_write(folder, name, data, size);
  free(data);
  if (result != 0)
    say("cannot write %s/%s: %s.\nMake room there, or choose another folder with -o.", folder->path,
        name, strerror(-result));
  return result == 0;
}

static bool save_profile(const struct output_folder *folder, const char *name,
                         const struct recording *recording, struct pprof_options options) {
  size_t size;
  void *data = report_pprof(recording, options, &size);
  return save(folder, name, data, size);
}

bool output_folder_save(const struct output_folder *folder, const struct recording *recording) {
  bool saved =
      save_profile(folder, EXIT_PROFILE, recording, (struct pprof_options){.inuse = AT_EXIT});
  saved &= save_profile(folder, PEAK_PROFILE, recording, (struct pprof_options){.inuse = AT_PEAK});
  saved &= save_profile(folder, MAPPED_PROFILE, recording,
                        (struct pprof_options){.inuse = AT_EXIT, .is_of_mappings = true});
  size_t size;
  void *data = recording_encode(recording, &size);
  return save(folder, RECORDING_FILE, data, size) && saved;
}
