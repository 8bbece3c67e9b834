#include "src/linux/module_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/base/memory.h"
#include "src/base/text.h"
#include "src/linux/host_process.h"

struct attempt {
  struct module_search *search;
  int process;
  uint64_t mapped_inode; // of the file at the module's address, or 0 if that is not known
};

void module_search_fail(struct module_search *search, int error) {
  if (search->problem != NULL || error == -ENOENT || error == -ENOTDIR)
    return;
  if (error == -ESTALE || error == -EINVAL)
    search->problem = "was replaced after it was loaded";
  else if (error == -EMFILE || error == -ENFILE)
    search->problem = "could not be opened: the collector has too many open files";
  else if (error == -EACCES || error == -EPERM)
    search->problem = "may not be read by both the process's user and the collector";
  else
    search->problem = "could not be opened";
}

// For a module without a build id: whether this is the file that the host loaded, as it was then.
static bool is_surely_loaded(const struct attempt *attempt, const struct stat *status) {
  const struct wire_module *module = attempt->search->module;
  if (attempt->mapped_inode == 0)
    return file_time(status->st_ctim) + FILE_TIME_LAG < (int64_t)attempt->search->host->exec_time;
  // /proc shows the current mapping: since reporting the module the host may have unloaded a
  // library, and loaded a new file from the same path. A program is not swapped so quickly, but may
  // be deleted.
  int64_t changed = file_time(status->st_ctim) + FILE_TIME_LAG;
  if (module->is_executable)
    changed = file_time(status->st_nlink == 0 ? status->st_mtim : status->st_ctim);
  return attempt->mapped_inode == status->st_ino && changed < (int64_t)module->time;
}

// Closes `found`.
static bool offer(const struct attempt *attempt, int found) {
  struct module_search *search = attempt->search;
  struct stat status;
  if (found < 0)
    return false;
  bool accepted = false;
  if (fstat(found, &status) != 0)
    module_search_fail(search, -errno);
  else if (search->module->build_id_size > 0 || is_surely_loaded(attempt, &status))
    accepted = search->accept(search, found, &status);
  else if (search->problem == NULL)
    search->problem = "has no build id, and may have changed since it was loaded";
  close(found);
  return accepted;
}

static bool offer_from(const struct attempt *attempt, int root, const char *path) {
  int found = host_file_find(&attempt->search->host->reader, root, path, 0);
  if (found < 0)
    module_search_fail(attempt->search, found);
  return offer(attempt, found);
}

// A host that has entered a chroot loaded its modules from outside it.
static bool offer_path(const struct attempt *attempt, const char *path) {
  int root = attempt->search->root;
  return path[0] == '/' && ((root != OWN_ROOT && offer_from(attempt, root, path)) ||
                            offer_from(attempt, OWN_ROOT, path));
}

static bool holds_module(const struct attempt *attempt, const struct host_mapping *mapping) {
  uint64_t start = attempt->search->module->start;
  return mapping->start <= start && start < mapping->end;
}

static bool note_inode(const struct host_mapping *mapping, void *context) {
  struct attempt *attempt = context;
  if (holds_module(attempt, mapping))
    attempt->mapped_inode = mapping->inode;
  return attempt->mapped_inode != 0;
}

// Without a build id, only this shows that what is mapped now is not some other module.
static bool has_module_path(const struct attempt *attempt, const char *path) {
  const char *reported = attempt->search->module->path;
  size_t length = strlen(reported);
  return strncmp(path, reported, length) == 0 &&
         (path[length] == '\0' || strcmp(path + length, " (deleted)") == 0);
}

// The program's own file can be had even when it is deleted, and without being root.
static bool offer_program(const struct attempt *attempt) {
  const struct wire_module *module = attempt->search->module;
  int found = module->is_executable ? host_process_link(attempt->process, "exe") : -1;
  char *path = found >= 0 && module->build_id_size == 0 ? descriptor_path(found) : NULL;
  if (module->build_id_size == 0 && (path == NULL || !has_module_path(attempt, path)))
    descriptor_close(&found);
  free(path);
  return offer(attempt, found);
}

// An emulator may keep its guest at other addresses, so a mapping with the right name is tried too.
static bool offer_mapping(const struct host_mapping *mapping, void *context) {
  const struct attempt *attempt = context;
  const char *name = basename(attempt->search->module->path);
  bool has_name = name[0] != '\0' && starts_with(basename(mapping->path), name);
  if (attempt->search->module->build_id_size == 0 ? !has_module_path(attempt, mapping->path)
                                                  : !has_name && !holds_module(attempt, mapping))
    return false;
  return offer_path(attempt, mapping->path) ||
         offer(attempt, host_process_mapped_file(attempt->process, mapping));
}

// A library that exists only in memory is loaded through a descriptor.
static bool offer_descriptor(const struct attempt *attempt) {
  const char *path = attempt->search->module->path;
  unsigned fd;
  if (sscanf(path, "/proc/%*[^/]/fd/%u", &fd) != 1 && sscanf(path, "/dev/fd/%u", &fd) != 1)
    return false;
  char name[32];
  snprintf(name, sizeof name, "fd/%u", fd);
  return offer(attempt, host_process_link(attempt->process, name));
}

bool module_file_search(struct module_search *search) {
  const struct wire_module *module = search->module;
  struct attempt attempt = {search, host_process_open(search->host), 0};
  search->root = host_process_root(attempt.process);
  search->problem = NULL;
  if (module->build_id_size == 0)
    host_process_mappings(attempt.process, note_inode, &attempt);
  bool found = offer_path(&attempt, module->path) || offer_descriptor(&attempt) ||
               offer_program(&attempt) ||
               host_process_mappings(attempt.process, offer_mapping, &attempt);
  descriptor_close(&attempt.process);
  if (search->problem == NULL && module->path[0] == '/') // the vDSO never had a file
    search->problem = "was deleted or moved before it could be read";
  // A collector that is not root searched with its own permissions, so the exact cause must not be
  // revealed to another user.
  if (search->problem != NULL && geteuid() != 0 && !reader_is_trusted(&search->host->reader))
    search->problem = "is missing, has changed, or may not be read by everyone";
  return found;
}

static bool look_at(const struct host_identity *host, int root, const char *path,
                    struct stat *status) {
  int found = host_file_find(&host->reader, root, path, 0);
  bool exists = found >= 0 && fstat(found, status) == 0;
  descriptor_close(&found);
  return exists;
}

char *program_link_find(const struct host_identity *host, const char *path) {
  const char *name = basename(path);
  if (path[0] != '/' || starts_with(name, host->name) || strchr(host->name, '/') != NULL)
    return NULL;
  char *link = must_format("%.*s%s", (int)(name - path), path, host->name);
  int process = host_process_open(host), root = host_process_root(process);
  struct stat real, linked;
  bool is_link = look_at(host, root, path, &real) && look_at(host, root, link, &linked) &&
                 same_inode(&real, &linked);
  descriptor_close(&root);
  descriptor_close(&process);
  if (is_link)
    return link;
  free(link);
  return NULL;
}
