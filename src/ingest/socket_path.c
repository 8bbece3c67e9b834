#include "src/ingest/socket_path.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/common/hash.h"

enum { LONGEST_PATH = sizeof((struct sockaddr_un *)NULL)->sun_path - 1 };

// Other users may pass through, to reach a socket that lets them in, but may not list or add.
enum { FOLDER_MODE = 0711 };

char *socket_folder(bool create) {
  char *path = must_format("/tmp/heapprof-%u", geteuid());
  if (create && mkdir(path, FOLDER_MODE) == 0)
    chmod(path, FOLDER_MODE);
  struct stat status;
  if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
      (status.st_mode & 022) == 0)
    return path;
  free(path);
  return NULL;
}

char *socket_path_default(void) {
  char *folder = socket_folder(true);
  char *path = folder == NULL ? NULL : must_format("%s/collect.sock", folder);
  free(folder);
  return path;
}

// Not by pid alone, since collectors in different pid namespaces may share /tmp.
static char *fresh_name_in(const char *folder) {
  return must_format("%s/%d-%08x.sock", folder, getpid(), (unsigned)hash_mix(clock_wall()));
}

static char *fresh_path(struct socket_path *place) {
  char *folder = socket_folder(true);
  if (folder == NULL) {
    const char *temporary = getenv("TMPDIR");
    folder = must_format("%s/heapprof.XXXXXX", temporary != NULL ? temporary : "/tmp");
    if (mkdtemp(folder) != NULL && chmod(folder, FOLDER_MODE) == 0)
      place->own_folder = must_copy_text(folder);
  }
  char *path = fresh_name_in(folder);
  free(folder);
  return path;
}

static char *absolute_if_it_fits(const char *path) {
  char *directory = path[0] == '/' ? NULL : get_current_dir_name();
  char *result = directory != NULL && strlen(directory) + 1 + strlen(path) <= LONGEST_PATH
                     ? must_format("%s/%s", directory, path)
                     : must_copy_text(path);
  free(directory);
  return result;
}

static int with_socket(const char *path, bool listening) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (path[0] == '\0' || strlen(path) > LONGEST_PATH)
    return path[0] == '\0' ? -ENOENT : -ENAMETOOLONG;
  memcpy(address.sun_path, path, strlen(path));
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0)
    return -errno;
  if (listening
          ? bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
          : connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
    return fd;
  int error = errno;
  close(fd);
  return -error;
}

int socket_path_connect(const char *path) {
  return with_socket(path, false);
}

// A socket whose collector was killed.
static bool is_stale(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0)
    return errno == ENOENT;
  int fd = S_ISSOCK(status.st_mode) ? socket_path_connect(path) : -ENOTSOCK;
  if (fd >= 0)
    close(fd);
  return fd == -ECONNREFUSED;
}

static void explain(const char *path, int error) {
  struct stat status;
  if (error == ENAMETOOLONG)
    say("the socket path is too long: %zu bytes, where the limit is %d.\n"
        "Give --socket a shorter path, such as one in /tmp.",
        strlen(path), LONGEST_PATH);
  else if (error == EADDRINUSE && stat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
    say("%s exists and is not a socket.\nGive --socket another path.", path);
  else if (error == EADDRINUSE)
    say("the socket %s is already in use.\nStop what listens there, or give --socket another path.",
        path);
  else
    say("cannot create the socket %s: %s.\nGive --socket a path in a folder that you can write to.",
        path, strerror(error));
}

static void link_from_usual_folder(struct socket_path *place) {
  char *folder = socket_folder(true), *target = realpath(place->path, NULL);
  if (folder != NULL && target != NULL &&
      (!starts_with(target, folder) || target[strlen(folder)] != '/')) {
    place->link = fresh_name_in(folder);
    if (symlink(target, place->link) != 0) {
      free(place->link);
      place->link = NULL;
    }
  }
  free(target);
  free(folder);
}

int socket_path_listen(struct socket_path *place, const char *path, bool open_to_others) {
  *place = (struct socket_path){0};
  place->path = path == NULL ? fresh_path(place) : absolute_if_it_fits(path);
  mode_t mask = umask(open_to_others ? 0111 : 0177);
  int fd = with_socket(place->path, true);
  if (fd == -EADDRINUSE && is_stale(place->path) && unlink(place->path) == 0)
    fd = with_socket(place->path, true);
  umask(mask);
  struct stat status;
  if (fd < 0) {
    explain(place->path, -fd);
    socket_path_remove(place);
    return -1;
  }
  place->inode = stat(place->path, &status) == 0 ? status.st_ino : 0;
  link_from_usual_folder(place);
  return fd;
}

void socket_path_remove(struct socket_path *place) {
  struct stat status;
  if (place->inode != 0 && stat(place->path, &status) == 0 && status.st_ino == place->inode)
    unlink(place->path);
  if (place->link != NULL)
    unlink(place->link);
  if (place->own_folder != NULL)
    rmdir(place->own_folder);
  free(place->path);
  free(place->link);
  free(place->own_folder);
  *place = (struct socket_path){0};
}

// A restarted collector is also reached through the link that its killed predecessor left.
static bool is_listed(const path_list *paths, const struct stat *socket) {
  struct stat other;
  ARRAY_EACH(path, *paths)
    if (stat(*path, &other) == 0 && other.st_dev == socket->st_dev &&
        other.st_ino == socket->st_ino)
      return true;
  return false;
}

// A socket is stale for a moment between bind and listen, so young entries are left alone.
static void remove_if_old(const char *path) {
  struct stat entry;
  if (lstat(path, &entry) == 0 && entry.st_mtime + 2 < (time_t)(clock_wall() / SECOND))
    unlink(path);
}

path_list socket_path_find_all(void) {
  path_list paths = {0};
  char *folder = socket_folder(false);
  DIR *listing = folder == NULL ? NULL : opendir(folder);
  for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;) {
    char *path = must_format("%s/%s", folder, entry->d_name), *target = realpath(path, NULL);
    struct stat status;
    if (is_stale(path))
      remove_if_old(path);
    else if (target != NULL && stat(path, &status) == 0 && S_ISSOCK(status.st_mode) &&
             !is_listed(&paths, &status))
      ARRAY_ADD(paths, must_copy_text(strlen(target) <= LONGEST_PATH ? target : path));
    free(target);
    free(path);
  }
  if (listing != NULL)
    closedir(listing);
  free(folder);
  return paths;
}
