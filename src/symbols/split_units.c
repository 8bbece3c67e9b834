#include "src/symbols/split_units.h"

#include <dwarf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "src/base/memory.h"
#include "src/symbols/fault_guard.h"

static char *join(const char *folder, const char *name) {
  return name[0] == '/' ? must_copy_text(name) : must_format("%s/%s", folder, name);
}

static bool list_places(struct split_files *files, int dwarf_fd, Dwarf_Die *skeleton) {
  Dwarf_Attribute attribute;
  const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute));
  if (name == NULL)
    name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
  const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
  char *beside = name == NULL ? NULL : descriptor_path(dwarf_fd);
  if (beside == NULL)
    return false;
  files->places[2].path = must_format("%s.dwp", beside); // from libdw 0.191 on
  *strrchr(beside, '/') = '\0';
  char *build_folder = join(beside, built_in == NULL ? "." : built_in);
  files->places[0].path = join(beside, name);
  files->places[1].path = join(build_folder, name);
  free(build_folder);
  free(beside);
  return true;
}

struct request {
  Dwarf_Die *skeleton, *unit;
};

static void load_unit(void *context) {
  struct request *request = context;
  dwarf_cu_info(request->skeleton->cu, NULL, NULL, NULL, request->unit, NULL, NULL, NULL);
}

// libdw opens these files by itself, so look first that it will not meet a FIFO or a device, and
// give it only the reader's rights.
bool split_unit_open(struct split_files *files, const struct credentials *reader, int dwarf_fd,
                     Dwarf_Die *skeleton, Dwarf_Die *unit) {
  if (!list_places(files, dwarf_fd, skeleton))
    return false;
  for (size_t i = 0; i < COUNT_OF(files->places); i++) {
    int fd = host_file_open(reader, OWN_ROOT, files->places[i].path, 0);
    if (fd < 0 && fd != -ENOENT && fd != -ENOTDIR && fd != -EACCES)
      return false;
    if (fd >= 0) {
      fstat(fd, &files->places[i].status);
      close(fd);
    }
  }
  if (!reader_enter(reader))
    return false;
  *unit = (Dwarf_Die){0};
  enum fault fault = fault_guard_run(load_unit, &(struct request){skeleton, unit});
  reader_leave(reader);
  fault_guard_pass_on(fault);
  return unit->addr != NULL;
}

bool split_files_changed(const struct split_files *files) {
  for (size_t i = 0; i < COUNT_OF(files->places); i++) {
    const struct stat *then = &files->places[i].status;
    struct stat now;
    if (then->st_nlink > 0 && stat(files->places[i].path, &now) == 0 && same_inode(&now, then) &&
        !same_contents(&now, then))
      return true;
  }
  return false;
}

void split_files_free(struct split_files *files) {
  for (size_t i = 0; i < COUNT_OF(files->places); i++)
    free(files->places[i].path);
}
