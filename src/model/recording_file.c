#include "src/model/recording_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/gzip.h"
#include "src/base/text.h"
#include "src/model/pprof.h"
#include "src/model/recording_formats.h"

char *recording_is_too_new(uint64_t version) {
  return must_format("it is a recording of version %lu, and this heapprof reads up to version %d; "
                     "it needs a newer heapprof",
                     version, RECORDING_VERSION);
}

// NULL unless it is a heap profile in text, which has addresses only and so needs the program.
static char *text_profile_problem(const char *data, size_t size) {
  // pprof does not read jemalloc's dialect, which has each stack on a line before its counts.
  static const char from_jemalloc[] =
      "  awk '/^heap_v2/ {print \"heap profile: 0: 0 [0: 0] @\", $0} /^@/ {stack = $0}\n"
      "       stack && /^ *t\\*:/ {print $2, $3, $4, $5, stack} /^MAPPED/, 0' FILE >heap.txt\n";
  char start[16] = {0};
  memcpy(start, data, min_u64(size, sizeof start - 1));
  bool is_jemalloc = starts_with(start, "heap_v2/");
  if (!is_jemalloc && !starts_with(start, "heap profile:"))
    return NULL;
  return must_format("it is a text profile of %s. Run\n%s"
                     "  go tool pprof -proto -output heap.pb.gz PROGRAM %s\n"
                     "to convert it, where PROGRAM is the binary that wrote it",
                     is_jemalloc ? "jemalloc" : "gperftools or Go",
                     is_jemalloc ? from_jemalloc : "", is_jemalloc ? "heap.txt" : "FILE");
}

struct recording *recording_decode(const void *data, size_t size, char **problem) {
  // Field 1, its length, and its text.
  static const char start[] = "\x0a\x12" RECORDING_FORMAT;
  char *raw = gzip_unpack(data, size, &size, problem);
  if (raw == NULL)
    return NULL;
  struct recording *recording;
  if (size >= strlen(start) && memcmp(raw, start, strlen(start)) == 0)
    recording = recording_decode_format_2(raw, size, problem);
  else if (size > 0 && *raw == '{') // as protobuf, that would start a group; pprof has none
    recording = recording_decode_format_1(raw, size, problem);
  else if ((*problem = text_profile_problem(raw, size)) != NULL)
    recording = NULL;
  else
    recording = pprof_decode(raw, size, problem);
  free(raw);
  return recording;
}

static struct recording *load_file(const char *path, char **problem) {
  char *data, *cause;
  size_t size;
  struct recording *recording = NULL;
  int result = file_load(AT_FDCWD, path, INPUT_LIMIT, &data, &size);
  if (result == 0) {
    recording = recording_decode(data, size, &cause);
    free(data);
  } else if (result == -EFBIG) {
    cause = must_format("it is larger than %s, which is the limit", format_size(INPUT_LIMIT).text);
  } else {
    cause = must_copy_text(strerror(-result));
  }
  if (recording != NULL)
    return recording;
  *problem = must_format("cannot read %s: %s.\nGive a folder that `heapprof run` or `collect` "
                         "wrote, or a whole pprof heap profile.",
                         path, cause);
  free(cause);
  return NULL;
}

struct recording *recording_load(const char *path, char **problem) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
    return load_file(path, problem);
  static const char *const names[] = {RECORDING_FILE, RECORDING_1_FILE, "exit.pb.gz"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    char *file = must_format("%s/%s", path, names[i]);
    bool present = access(file, F_OK) == 0 || errno != ENOENT;
    struct recording *recording = present ? load_file(file, problem) : NULL;
    free(file);
    if (present)
      return recording;
  }
  *problem = must_format("%s holds no " RECORDING_FILE " or exit.pb.gz.\n"
                         "Give the folder that `heapprof run` or `collect` wrote.",
                         path);
  return NULL;
}
