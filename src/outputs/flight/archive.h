// The snapshots in DIR/snapshots, and their retention. For the resolving thread.
//
// A snapshot is named TIME-REASON-SEAL.pb.gz. The seal is a checksum of the rest of the name and of
// the contents, so a file that someone else made, renamed or replaced is never taken for ours.
#ifndef OUTPUTS_FLIGHT_ARCHIVE_H
#define OUTPUTS_FLIGHT_ARCHIVE_H

#include "src/base/memory.h"

#define ARCHIVE_FOLDER "snapshots"
#define REASON_PERIODIC "every"

struct archived {
  char *name;
  uint64_t size;
  bool is_periodic;
};

// Ready once the first two fields are set.
struct archive {
  int output_folder;
  uint64_t keep;                // bytes; 0 to delete nothing
  ARRAY(struct archived) files; // oldest first; listed only if `keep` is set
  bool is_listed;
};

// Saves gzipped `data`, and then deletes what is over the budget. Returns 0, with the path below
// the output folder in `*path` for the caller to free, or a negative errno value.
int archive_add(struct archive *archive, const char *reason, uint64_t wall_time, const void *data,
                size_t size, char **path);

void archive_free(struct archive *archive);

#endif
