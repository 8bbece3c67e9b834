#include "tools/target.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "src/base/memory.h"
#include "src/base/text.h"
#include "tools/command.h"

enum { MOST_INTERPRETERS = 4, LONGEST_SCRIPT_LINE = 256 };

static int why_not_executable(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0)
    return errno;
  return S_ISDIR(status.st_mode) ? EISDIR : eaccess(path, X_OK) == 0 ? 0 : EACCES;
}

// Looks where execvp would. Returns NULL and sets `*error` if nothing there can be run.
static char *find_program(const char *command, int *error) {
  if (strchr(command, '/') != NULL)
    return (*error = why_not_executable(command)) == 0 ? must_copy_text(command) : NULL;
  const char *search_path = getenv("PATH");
  char *folders = must_copy_text(search_path != NULL ? search_path : "/bin:/usr/bin"),
       *found = NULL;
  *error = ENOENT;
  for (char *rest = folders; found == NULL && rest != NULL;) {
    const char *folder = strsep(&rest, ":");
    char *path = must_format("%s/%s", folder[0] == '\0' ? "." : folder, command);
    int result = why_not_executable(path);
    if (result == EACCES && access(path, F_OK) == 0)
      *error = EACCES;
    if (result == 0)
      found = path;
    else
      free(path);
  }
  free(folders);
  return found;
}

int target_explain_failure(const char *command, int error) {
  bool has_path = strchr(command, '/') != NULL;
  if (error != ENOENT) {
    say("cannot execute %s: %s.\nCheck that it is a program, and that you may run it (chmod +x).",
        command, strerror(error));
    return EXIT_CANNOT_EXECUTE;
  }
  if (has_path && access(command, F_OK) == 0)
    say("cannot execute %s: its interpreter was not found.\n"
        "Check its #! line (and for CRLF line ends), or its ELF loader.",
        command);
  else if (access(command, X_OK) == 0)
    say("%s: command not found.\nFor the one in this folder, write ./%s.", command, command);
  else
    say("%s: command not found.\nCheck its spelling, and give its path if it is not on PATH.",
        command);
  return EXIT_NOT_FOUND;
}

// What makes the loader ignore LD_PRELOAD, or NULL.
static const char *privilege_of(const char *path) {
  struct stat status;
  struct statvfs mount;
  if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)) ||
      prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
    return NULL;
  if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
    return "is setuid";
  if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid())
    return "is setgid";
  return getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0
             ? "has file capabilities"
             : NULL;
}

// The loader itself has no interpreter either, but it has a name as a library.
static bool has_soname(Elf *elf, const GElf_Phdr *dynamic) {
  Elf_Data *data =
      elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
  GElf_Dyn entry;
  for (int i = 0; data != NULL && gelf_getdyn(data, i, &entry) != NULL; i++)
    if (entry.d_tag == DT_SONAME)
      return true;
  return false;
}

static bool is_static(Elf *elf) {
  GElf_Phdr segment;
  int count = 0;
  for (; gelf_getphdr(elf, count, &segment) != NULL; count++)
    if (segment.p_type == PT_INTERP || (segment.p_type == PT_DYNAMIC && has_soname(elf, &segment)))
      return false;
  return count > 0;
}

static bool accepts_preload(const char *path, int fd) {
  elf_version(EV_CURRENT);
  Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
  bool is_elf = elf != NULL && elf_kind(elf) == ELF_K_ELF, accepts = false;
  const char *privilege = privilege_of(path);
  if (is_elf && is_static(elf))
    say("%s is statically linked, so LD_PRELOAD cannot reach its malloc.\n"
        "Link it dynamically against libc to profile it. To profile only the programs that it\n"
        "starts, put `env` in front of it.",
        path);
  else if (is_elf && gelf_getclass(elf) != ELFCLASS64)
    say("%s is a 32-bit program, and the library is 64-bit.\nProfile a 64-bit build.", path);
  else if (privilege != NULL)
    say("%s %s, so the loader ignores LD_PRELOAD.\n"
        "Profile a copy without that privilege, or run heapprof as the user that it becomes.",
        path, privilege);
  else
    accepts = true;
  elf_end(elf);
  return accepts;
}

// The program that runs the script, or NULL if this is no script.
static char *interpreter_of(int fd) {
  char line[LONGEST_SCRIPT_LINE] = "";
  if (fd < 0 || pread(fd, line, sizeof line - 1, 0) < 2 || line[0] != '#' || line[1] != '!')
    return NULL;
  const char *start = line + 2 + strspn(line + 2, " \t");
  return must_format("%.*s", (int)strcspn(start, " \t\n"), start);
}

int target_check(const char *command) {
  int error = 0, status = 0;
  char *path = find_program(command, &error);
  if (path == NULL)
    return target_explain_failure(command, error);
  for (int depth = 0; path != NULL && depth <= MOST_INTERPRETERS; depth++) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *interpreter = interpreter_of(fd);
    if (interpreter == NULL && !accepts_preload(path, fd))
      status = EXIT_TROUBLE;
    if (fd >= 0)
      close(fd);
    free(path);
    path = interpreter;
  }
  free(path);
  return status;
}
