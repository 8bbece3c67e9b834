#include "src/symbols/binaries.h"

#include <pthread.h>
#include <stdatomic.h>

#include "src/base/worker.h"
#include "src/common/hash.h"
#include "src/linux/module_files.h"
#include "src/symbols/images.h"

// Each host that loads a binary is a chance to find its file. If the opener falls behind, a few
// chances are enough.
enum { MOST_ATTEMPTS_WAITING = 4 };

// What makes two modules one binary.
struct binary_key {
  const char *path;
  struct build_id build_id;
  struct credentials reader;
  uint64_t exec_time, load_time;     // 0 with a build id
  char program_name[WIRE_NAME_SIZE]; // empty for a library
};

struct binary {
  struct binary_store *store;
  struct binary_key key; // owns its path
  size_t references;
  _Atomic int attempts_waiting;

  // Set by the opener. An image that a better one replaced is kept, since it may be in use.
  _Atomic(struct image *) image;
  _Atomic(char *) link_path;
  ARRAY(struct image *) images;
  struct job closing;

  const struct image *answered_from; // for the resolving thread
};

struct binary_store {
  pthread_mutex_t lock; // over `binaries` and their references; never held while a file is touched
  struct map binaries;
  struct worker *opener;
  struct image_set images;
  ARRAY(char *) debug_dirs;
};

struct attempt {
  struct job job;
  struct binary *binary;
  struct host_identity host;
  struct wire_module *module;
};

struct binary_store *binary_store_new(const char *const *debug_dirs) {
  struct binary_store *store = NEW(struct binary_store);
  pthread_mutex_init(&store->lock, NULL);
  for (; debug_dirs != NULL && *debug_dirs != NULL; debug_dirs++)
    ARRAY_ADD(store->debug_dirs, must_copy_text(*debug_dirs));
  ARRAY_ADD(store->debug_dirs, NULL);
  store->images =
      (struct image_set){.debug_dirs = store->debug_dirs.items, .downloader = downloader_new()};
  store->opener = worker_start_without_loop();
  return store;
}

static void close_binary(struct job *job) {
  struct binary *binary = OWNER_OF(job, struct binary, closing);
  ARRAY_EACH(image, binary->images)
    image_release(&binary->store->images, *image);
  free(binary->images.items);
  free((char *)binary->key.path);
  free(binary->link_path);
  free(binary);
}

void binary_store_free(struct binary_store *store) {
  if (!worker_catch_up(store->opener))
    return; // leaked, since the stuck thread may still use it
  worker_stop(store->opener);
  downloader_free(store->images.downloader);
  struct binary *binary;
  MAP_EACH(binary, &store->binaries)
    close_binary(&binary->closing);
  map_clear(&store->binaries);
  map_clear(&store->images.images);
  ARRAY_EACH(dir, store->debug_dirs)
    free(*dir);
  free(store->debug_dirs.items);
  pthread_mutex_destroy(&store->lock);
  free(store);
}

struct worker *binary_store_opener(struct binary_store *store) {
  return store->opener;
}

void binary_store_await_downloads(struct binary_store *store) {
  if (store->images.downloader != NULL)
    downloader_be_patient(store->images.downloader);
}

// Of two files of one build, the larger is the less stripped.
static bool is_better(const struct image *found, const struct image *held) {
  return held == NULL || (found != held && found->fd >= 0 &&
                          (!image_is_sound(held) || found->status.st_size > held->status.st_size));
}

static void open_file(struct job *job) {
  struct attempt *attempt = OWNER_OF(job, struct attempt, job);
  struct binary *binary = attempt->binary;
  struct image *found = image_open(&binary->store->images, &attempt->host, attempt->module);
  if (is_better(found, binary->image)) {
    ARRAY_ADD(binary->images, found);
    binary->image = found;
    if (attempt->module->is_executable && binary->link_path == NULL)
      binary->link_path = program_link_find(&attempt->host, binary->key.path);
  } else {
    image_release(&binary->store->images, found);
  }
  binary->attempts_waiting--;
  free(attempt->module);
  free(attempt);
}

static struct binary_key key_of(const struct host_identity *host,
                                const struct wire_module *module) {
  struct binary_key key = {.path = module->path,
                           .build_id = build_id_from_bytes(module->build_id, module->build_id_size),
                           .reader = host->reader};
  if (!build_id_known(&key.build_id)) {
    key.exec_time = host->exec_time;
    key.load_time = module->time;
  }
  return key;
}

static uint64_t key_hash(const struct binary_key *key) {
  return hash_bytes(key->path, strlen(key->path)) ^
         hash_bytes(key->build_id.text, strlen(key->build_id.text)) ^ hash_mix(key->exec_time);
}

static bool has_key(const void *item, const void *key) {
  const struct binary_key *a = &((const struct binary *)item)->key, *b = key;
  return strcmp(a->path, b->path) == 0 && build_id_equal(&a->build_id, &b->build_id) &&
         reader_has_same_rights(&a->reader, &b->reader) && a->exec_time == b->exec_time &&
         a->load_time == b->load_time && strcmp(a->program_name, b->program_name) == 0;
}

struct binary *binary_open(struct binary_store *store, const struct host_identity *host,
                           const struct wire_module *module) {
  struct binary_key key = key_of(host, module);
  if (module->is_executable)
    memcpy(key.program_name, host->name, sizeof key.program_name - 1);
  pthread_mutex_lock(&store->lock);
  struct binary *binary = map_find(&store->binaries, key_hash(&key), has_key, &key);
  if (binary == NULL) {
    binary = NEW(struct binary);
    *binary = (struct binary){.store = store, .key = key, .closing.run = close_binary};
    binary->key.path = must_copy_text(key.path);
    map_add(&store->binaries, key_hash(&key), binary);
  }
  binary->references++;
  pthread_mutex_unlock(&store->lock);
  if (binary->attempts_waiting < MOST_ATTEMPTS_WAITING) {
    binary->attempts_waiting++;
    struct attempt *attempt = NEW(struct attempt);
    *attempt = (struct attempt){{.run = open_file},
                                binary,
                                *host,
                                must_copy(module, sizeof *module + strlen(module->path) + 1)};
    worker_submit(store->opener, &attempt->job);
  }
  return binary;
}

void binary_release(struct binary *binary) {
  struct binary_store *store = binary->store;
  pthread_mutex_lock(&store->lock);
  if (--binary->references == 0) {
    map_remove(&store->binaries, key_hash(&binary->key), binary);
    worker_submit(store->opener, &binary->closing);
  }
  pthread_mutex_unlock(&store->lock);
}

const char *binary_path(const struct binary *binary) {
  const char *link = binary->link_path;
  return link != NULL ? link : binary->key.path;
}

const char *binary_build_id(const struct binary *binary) {
  return binary->key.build_id.text;
}

size_t binary_resolve(struct binary *binary, uint64_t address, const struct source_line **lines) {
  if (binary->attempts_waiting > 0)
    worker_catch_up(binary->store->opener);
  struct image *image = binary->image;
  binary->answered_from = image;
  *lines = NULL;
  if (image == NULL)
    return 0;
  struct debug_search *search = &image->search;
  if (build_id_known(&search->awaited) &&
      !download_is_under_way(search->downloader, &search->awaited)) {
    resolver_free(image->resolver);
    image->resolver = NULL;
    search->awaited = (struct build_id){0};
  }
  if (image->resolver == NULL)
    image->resolver = resolver_new(image->fd, &image->status, search);
  return resolver_resolve(image->resolver, address, lines);
}

bool binary_answer_is_final(const struct binary *binary) {
  return binary->answered_from != NULL && !build_id_known(&binary->answered_from->search.awaited);
}

const char *binary_problem(const struct binary *binary) {
  const struct image *image = binary->answered_from;
  if (image == NULL)
    return "could not be opened in time, as a file system is not answering";
  if (!binary_answer_is_final(binary))
    return "has had no answer from debuginfod yet";
  bool lacks_file = image->fd < 0 || image->problem != NULL;
  return lacks_file && !resolver_has_debug_file(image->resolver)
             ? image->problem
             : resolver_problem(image->resolver);
}
