#include "src/symbols/jit/jit_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/base/text.h"
#include "src/linux/host_process.h"

void jit_files_open(struct jit_files *files, const struct host_identity *host) {
  *files = (struct jit_files){*host, host->reader.uid, host_process_open(host), -1, -1, 0};
  host_process_user(files->process, &files->user);
  files->working_folder = host_process_link(files->process, "cwd");
  int root = host_process_link(files->process, "root");
  if (root >= 0)
    files->tmp = host_file_find(&host->reader, root, "/tmp", O_DIRECTORY);
  descriptor_close(&root);
}

void jit_files_close(struct jit_files *files) {
  descriptor_close(&files->process);
  descriptor_close(&files->tmp);
  descriptor_close(&files->working_folder);
}

// Anyone can put a file, or a link to one, in /tmp.
static bool is_from_host(struct jit_files *files, const struct stat *status) {
  if (status->st_uid != files->user)
    host_process_user(files->process, &files->user);
  return (status->st_uid == files->user || status->st_uid == files->host.reader.uid) &&
         status->st_nlink <= 1 &&
         file_time(status->st_mtim) + FILE_TIME_LAG >= (int64_t)files->host.start_time;
}

// Closes `found`.
static int open_found(struct jit_files *files, int found, int current) {
  struct stat status, known;
  int fd = -1;
  if (found >= 0 && fstat(found, &status) == 0 && is_from_host(files, &status) &&
      !(current >= 0 && fstat(current, &known) == 0 && same_inode(&status, &known)))
    fd = host_file_reopen(&files->host.reader, found);
  descriptor_close(&found);
  return fd;
}

static int open_in(struct jit_files *files, int folder, const char *path, int current) {
  return open_found(files, host_file_find(&files->host.reader, folder, path, O_NOFOLLOW), current);
}

// `own_folder` is the collector's counterpart of `folder`, for a host that has ended or has entered
// a chroot. In another pid namespace the number in the name would mean another process.
static int open_named(struct jit_files *files, int folder, const char *own_folder, const char *name,
                      int current) {
  int fd = folder < 0 ? -1 : open_in(files, folder, name, current);
  if (fd < 0 && current < 0 && files->host.pid == files->host.own_pid) {
    char path[64];
    snprintf(path, sizeof path, "%s/%s", own_folder, name);
    fd = open_in(files, OWN_ROOT, path, current);
  }
  return fd;
}

int jit_files_find_map(struct jit_files *files, int current) {
  char name[32];
  snprintf(name, sizeof name, "perf-%d.map", files->host.own_pid);
  return open_named(files, files->tmp, "/tmp", name, current);
}

struct dump_search {
  struct jit_files *files;
  char name[32];
  int fd;
};

static bool open_mapped(const struct host_mapping *mapping, void *context) {
  struct dump_search *search = context;
  struct jit_files *files = search->files;
  if (!starts_with(basename(mapping->path), search->name))
    return false;
  search->fd = open_found(files, host_process_mapped_file(files->process, mapping), -1);
  int root = host_process_root(files->process);
  if (search->fd < 0)
    search->fd = open_in(files, root, mapping->path, -1);
  descriptor_close(&root);
  return search->fd >= 0;
}

int jit_files_find_dump(struct jit_files *files) {
  struct dump_search search = {.files = files, .fd = -1};
  snprintf(search.name, sizeof search.name, "jit-%d.dump", files->host.own_pid);
  // A runtime maps its dump so that it can be found. But reading a large process's mappings holds
  // up its page faults, and most never have a dump, so that is done less and less often.
  unsigned count = files->dump_searches++;
  if ((count & (count - 1)) == 0 || count % 64 == 0)
    host_process_mappings(files->process, open_mapped, &search);
  if (search.fd < 0)
    search.fd = open_named(files, files->working_folder, ".", search.name, -1);
  if (search.fd < 0)
    search.fd = open_named(files, files->tmp, "/tmp", search.name, -1);
  return search.fd;
}
