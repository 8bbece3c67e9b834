// check_profile FILE: fails if the run that gave this profile lost an event or took no samples.
#include <fcntl.h>
#include <stdio.h>

#include "src/base/files.h"
#include "src/model/pprof.h"

static const char *fault_of(const struct recording *profile) {
  if (recording_lost_events(profile) > 0)
    return "events were lost";
  if (recording_unfollowed_processes(profile) > 0)
    return "a process was not followed";
  return recording_total(profile, ALLOCATED).objects == 0 ? "nothing was sampled" : NULL;
}

int main(int argc, char **argv) {
  char *data, *problem = NULL;
  size_t size;
  if (argc != 2 || file_load(AT_FDCWD, argv[1], 1 << 30, &data, &size) != 0) {
    fputs("there is no profile to check\n", stderr);
    return 2;
  }
  struct recording *profile = pprof_decode(data, size, &problem);
  const char *fault = profile == NULL ? problem : fault_of(profile);
  if (fault != NULL)
    fprintf(stderr, "%s\n", fault);
  return fault != NULL;
}
