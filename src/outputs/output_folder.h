// The folder that `run` and `collect` write into.
#ifndef OUTPUTS_OUTPUT_FOLDER_H
#define OUTPUTS_OUTPUT_FOLDER_H

#include "src/model/recording.h"

#define EXIT_PROFILE "exit.pb.gz"
#define PEAK_PROFILE "peak.pb.gz"
#define MAPPED_PROFILE "mapped.pb.gz"

// What to do about the files of an earlier collector.
enum earlier_files { EARLIER_REFUSE, EARLIER_SET_ASIDE, EARLIER_REPLACE };

struct output_folder {
  char *path;
  int fd; // locked against other collectors
  bool created;
};

// Creates the folder if need be, and checks that it can be written. Says why if it fails.
// With `may_be_full`, a full disk is only a warning.
bool output_folder_open(struct output_folder *folder, const char *path, enum earlier_files earlier,
                        bool may_be_full);

// Removes an earlier collector's files, unless it is still at work. Creates nothing, and leaves it
// to output_folder_open to report a failure.
void output_folder_clear(const char *path);

// Makes the folder again if it has been removed, as `make clean` or `git clean` may do.
void output_folder_restore(const struct output_folder *folder);

// Removes the folder if it is ours and still empty.
void output_folder_close(struct output_folder *folder);

// As file_save, but first makes the folder if there was no room for it at the start. Any thread.
int output_folder_write(const struct output_folder *folder, const char *name, const void *data,
                        size_t size);

// Writes the profiles and the recording. Says why if one fails, and then leaves any earlier version
// of that file as it was.
bool output_folder_save(const struct output_folder *folder, const struct recording *recording);

#endif
