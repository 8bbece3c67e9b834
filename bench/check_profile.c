// check_profile FILE: fails if the run that gave this profile lost an event or took no samples.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "src/base/files.h"
#include "src/model/pprof.h"
#include "src/outputs/blind_spots.h"

static bool has_comment(const struct profile *profile, const char *wanted) {
  ARRAY_EACH(comment, profile->comments)
    if (strcmp(*comment, wanted) == 0)
      return true;
  return false;
}

static const char *fault_of(const struct profile *profile) {
  if (!has_comment(profile, COMMENT_LOST_EVENTS "0"))
    return "events were lost";
  if (!has_comment(profile, COMMENT_UNFOLLOWED "0"))
    return "a process was not followed";
  return profile_total(profile, ALLOC_OBJECTS) == 0 ? "nothing was sampled" : NULL;
}

int main(int argc, char **argv) {
  char *data, *problem = NULL;
  size_t size;
  if (argc != 2 || file_load(AT_FDCWD, argv[1], 1 << 30, &data, &size) != 0) {
    fputs("there is no profile to check\n", stderr);
    return 2;
  }
  struct profile *profile = pprof_decode(data, size, &problem);
  const char *fault = profile == NULL ? problem : fault_of(profile);
  if (fault != NULL)
    fprintf(stderr, "%s\n", fault);
  return fault != NULL;
}
