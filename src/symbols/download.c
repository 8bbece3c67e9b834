#include "src/symbols/download.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/map.h"
#include "src/base/memory.h"
#include "src/base/shared_library.h"
#include "src/base/text.h"
#include "src/base/worker.h"
#include "src/common/hash.h"

// Enough for files that are in the cache, or on a server nearby.
#define BRIEF_WAIT (500 * MILLISECOND)
#define BETWEEN_BRIEF_WAITS (10 * SECOND)
#define WAIT_WORTH_MENTIONING (2 * SECOND)
#define LONGEST_SILENCE (10 * SECOND)
// How long an outcome is remembered, and how long a silent server is left alone.
#define REST_TIME (600 * SECOND)

enum { POLL_MICROSECONDS = 2000 };

// From libdebuginfod, which is loaded only when it is wanted: it loads some thirty other libraries.
static const char *const symbols[] = {"debuginfod_begin", "debuginfod_set_progressfn",
                                      "debuginfod_find_debuginfo", "debuginfod_end", NULL};

struct library {
  void *(*begin)(void);
  void (*set_progress)(void *client, int (*progress)(void *client, long done, long total));
  int (*find)(void *client, const char *id, int id_size, char **path);
  void (*end)(void *client);
};

struct download {
  struct job job;
  struct downloader *downloader;
  struct build_id id;
  char *binary;
  char *path;                // in the cache; NULL if it failed
  _Atomic uint64_t ended_at; // 0 until `path` is settled
};

struct downloader {
  struct worker *worker;
  _Atomic size_t under_way;
  _Atomic uint64_t last_heard; // from a server, or else when the first was asked
  _Atomic bool is_stopping;

  // For the resolving thread.
  struct map downloads; // by build id
  uint64_t wait_until, next_sweep;
  bool is_patient, has_mentioned_wait;

  // For the worker.
  struct library library;
  bool has_tried_library, has_library;
  uint64_t resting_until;
  long bytes_seen;
};

static _Thread_local struct downloader *fetching;

// Until a server answers, `total` is 0 and `done` only counts the calls.
static int on_progress(__attribute__((unused)) void *client, long done, long total) {
  if (total != 0 && done != fetching->bytes_seen)
    fetching->last_heard = clock_now();
  fetching->bytes_seen = done;
  return fetching->is_stopping;
}

static void *begin_client(struct downloader *downloader) {
  static const struct shared_library file = {"libdebuginfod.so.1", "libdebuginfod1",
                                             "DEBUGINFOD_URLS", symbols};
  if (downloader->is_stopping || clock_now() < downloader->resting_until)
    return NULL;
  if (!downloader->has_tried_library)
    downloader->has_library = shared_library_load(&file, &downloader->library);
  downloader->has_tried_library = true;
  return downloader->has_library ? downloader->library.begin() : NULL;
}

static void fetch(struct job *job) {
  struct download *download = OWNER_OF(job, struct download, job);
  struct downloader *downloader = fetching = download->downloader;
  void *client = begin_client(downloader);
  if (client != NULL) {
    uint64_t start = clock_now();
    downloader->library.set_progress(client, on_progress);
    int fd = downloader->library.find(client, download->id.text, 0, &download->path);
    downloader->library.end(client);
    if (fd >= 0) {
      close(fd);
    } else if (clock_now() - start > LONGEST_SILENCE && !downloader->is_stopping) {
      // A server that does not answer would otherwise cost a whole time-out for each binary.
      downloader->resting_until = clock_now() + REST_TIME;
      say("debuginfod did not deliver, and will not be asked again for 10 minutes.\n"
          "Check DEBUGINFOD_URLS if names or lines are missing.");
    }
  }
  downloader->last_heard = clock_now();
  downloader->under_way--;
  download->ended_at = clock_now();
}

struct downloader *downloader_new(void) {
  const char *servers = getenv("DEBUGINFOD_URLS");
  if (servers == NULL || servers[strspn(servers, " ")] == '\0')
    return NULL;
  struct downloader *downloader = NEW(struct downloader);
  downloader->worker = worker_start_without_loop();
  return downloader;
}

static uint64_t id_hash(const struct build_id *id) {
  return hash_bytes(id->text, strlen(id->text));
}

static bool has_id(const void *download, const void *id) {
  return build_id_equal(&((const struct download *)download)->id, id);
}

static void forget_ended(struct downloader *downloader, uint64_t before) {
  struct map kept = {0};
  struct download *download;
  MAP_EACH(download, &downloader->downloads) {
    if (download->ended_at == 0 || download->ended_at >= before) {
      map_add(&kept, id_hash(&download->id), download);
      continue;
    }
    free(download->binary);
    free(download->path);
    free(download);
  }
  map_clear(&downloader->downloads);
  downloader->downloads = kept;
}

void downloader_free(struct downloader *downloader) {
  if (downloader == NULL)
    return;
  downloader->is_stopping = true;
  if (!worker_catch_up(downloader->worker))
    return; // leaked, since the stuck thread may still use it
  worker_stop(downloader->worker);
  forget_ended(downloader, UINT64_MAX);
  free(downloader);
}

void downloader_be_patient(struct downloader *downloader) {
  downloader->is_patient = true;
}

static bool is_told_to_stop(void) {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT) ||
         sigismember(&pending, SIGHUP);
}

static bool is_worth_waiting(struct downloader *downloader, const struct download *download,
                             uint64_t since) {
  uint64_t now = clock_now();
  if (now < downloader->wait_until)
    return true;
  if (!downloader->is_patient)
    return false;
  if (now > since + WAIT_WORTH_MENTIONING && !downloader->has_mentioned_wait) {
    say("waiting for debuginfod to send the debug information of %s.\n"
        "Ctrl-C writes the profiles without it.",
        download->binary);
    downloader->has_mentioned_wait = true;
  }
  return downloader->is_patient =
             now < downloader->last_heard + LONGEST_SILENCE && !is_told_to_stop();
}

// Polls, since a pending signal wakes no condition variable.
static bool wait_for(struct downloader *downloader, const struct download *download) {
  uint64_t since = clock_now();
  while (download->ended_at == 0 && is_worth_waiting(downloader, download, since))
    usleep(POLL_MICROSECONDS);
  return download->ended_at != 0;
}

static struct download *start(struct downloader *downloader, const struct build_id *id,
                              const char *binary, uint64_t now) {
  struct download *download = NEW(struct download);
  *download = (struct download){
      .job.run = fetch, .downloader = downloader, .id = *id, .binary = must_copy_text(binary)};
  map_add(&downloader->downloads, id_hash(id), download);
  if (downloader->under_way++ == 0) {
    downloader->last_heard = now;
    if (downloader->wait_until == 0 || now > downloader->wait_until + BETWEEN_BRIEF_WAITS)
      downloader->wait_until = now + BRIEF_WAIT;
  }
  worker_submit(downloader->worker, &download->job);
  return download;
}

int download_debug_file(struct downloader *downloader, const struct build_id *id,
                        const char *binary) {
  uint64_t now = clock_now();
  if (clock_take_turn(&downloader->next_sweep, REST_TIME, now))
    forget_ended(downloader, now - min_u64(REST_TIME, now));
  struct download *download = map_find(&downloader->downloads, id_hash(id), has_id, id);
  if (download == NULL)
    download = start(downloader, id, binary, now);
  if (!wait_for(downloader, download))
    return -EINPROGRESS;
  return download->path == NULL ? -ENOENT : open(download->path, O_RDONLY | O_CLOEXEC);
}

bool download_is_under_way(struct downloader *downloader, const struct build_id *id) {
  const struct download *download = map_find(&downloader->downloads, id_hash(id), has_id, id);
  return download != NULL && !wait_for(downloader, download);
}
