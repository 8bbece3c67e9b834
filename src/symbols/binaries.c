#include "src/symbols/binaries.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "src/base/map.h"
#include "src/common/hash.h"
#include "src/linux/module_files.h"
#include "src/symbols/resolver.h"

// The contents of a binary, which several paths may lead to. Each reader has its own: the debug
// files that one may read are not for another, and a build id is only a claim.
struct image {
  size_t references;
  uint64_t hash;
  int fd; // -1 if the file could not be had
  struct stat status;
  const char *problem; // why not
  struct debug_search search;
  struct resolver *resolver; // the resolving thread's, until the last reference goes
  struct image *next_retired;
};

struct binary {
  struct binary_store *store;
  size_t references;
  uint64_t hash;
  struct image *image;
  char *path;
};

struct binary_store {
  pthread_mutex_t lock; // over the maps and the counts; the resolving thread never takes it
  struct map images, binaries;
  _Atomic(struct image *) retired; // slow to free, and so left for the resolving thread
  ARRAY(char *) debug_dirs;
};

struct opening {
  struct module_search search; // first: its callback finds the rest from it
  struct binary_store *store;
  struct build_id build_id;
  const struct stat *status; // of the candidate in hand
  struct image *image;
};

struct binary_store *binary_store_new(const char *const *debug_dirs) {
  struct binary_store *store = NEW(struct binary_store);
  pthread_mutex_init(&store->lock, NULL);
  for (; debug_dirs != NULL && *debug_dirs != NULL; debug_dirs++)
    ARRAY_ADD(store->debug_dirs, must_copy_text(*debug_dirs));
  ARRAY_ADD(store->debug_dirs, NULL);
  return store;
}

static void image_close(struct image *image) {
  descriptor_close(&image->fd);
  descriptor_close(&image->search.root);
}

static void image_free(struct image *image) {
  if (image->resolver != NULL)
    resolver_free(image->resolver);
  image_close(image);
  free(image->search.path);
  free(image);
}

static void free_retired(struct binary_store *store) {
  for (struct image *image = atomic_exchange(&store->retired, NULL), *next; image; image = next) {
    next = image->next_retired;
    image_free(image);
  }
}

void binary_store_free(struct binary_store *store) {
  struct binary *binary;
  MAP_EACH(binary, &store->binaries) {
    free(binary->path);
    free(binary);
  }
  struct image *image;
  MAP_EACH(image, &store->images)
    image_free(image);
  free_retired(store);
  map_clear(&store->binaries);
  map_clear(&store->images);
  ARRAY_EACH(dir, store->debug_dirs)
    free(*dir);
  free(store->debug_dirs.items);
  pthread_mutex_destroy(&store->lock);
  free(store);
}

static bool same_rights(const struct credentials *a, const struct credentials *b) {
  if (reader_is_trusted(a) && reader_is_trusted(b))
    return true;
  return a->uid == b->uid && a->gid == b->gid && a->group_count == b->group_count &&
         memcmp(a->groups, b->groups, a->group_count * sizeof *a->groups) == 0;
}

static bool may_share(const struct image *image, const struct opening *opening) {
  return build_id_equal(&image->search.build_id, &opening->build_id) &&
         same_rights(&image->search.reader, &opening->search.host->reader);
}

static bool is_same_file(const void *item, const void *key) {
  const struct image *image = item;
  const struct stat *status = ((const struct opening *)key)->status;
  return image->fd >= 0 && same_inode(&image->status, status) &&
         same_contents(&image->status, status) && may_share(image, key);
}

// A stripped copy has the same build id, but not the same size.
static bool is_same_build(const void *item, const void *key) {
  const struct image *image = item;
  const struct opening *opening = key;
  struct stat now;
  return image->fd >= 0 && build_id_known(&opening->build_id) && may_share(image, opening) &&
         (opening->status == NULL || opening->status->st_size == image->status.st_size) &&
         fstat(image->fd, &now) == 0 && same_contents(&now, &image->status);
}

static bool is_same_failure(const void *item, const void *key) {
  const struct image *image = item;
  const struct opening *opening = key;
  return image->fd < 0 && image->problem == opening->search.problem && may_share(image, opening) &&
         strcmp(image->search.path, opening->search.module->path) == 0;
}

static uint64_t image_hash(const struct opening *opening) {
  const char *key =
      build_id_known(&opening->build_id) ? opening->build_id.text : opening->search.module->path;
  return hash_bytes(key, strlen(key));
}

static bool find_image(struct opening *opening, map_matches *matches) {
  opening->image = map_find(&opening->store->images, image_hash(opening), matches, opening);
  return opening->image != NULL;
}

static void add_image(struct opening *opening, int fd) {
  const struct credentials *reader = &opening->search.host->reader;
  struct image *image = opening->image = NEW(struct image);
  image->hash = image_hash(opening);
  image->fd = fd;
  if (fd >= 0)
    image->status = *opening->status;
  else
    image->problem = opening->search.problem;
  image->search = (struct debug_search){
      .reader = *reader,
      .root = opening->search.root,
      .dirs = opening->store->debug_dirs.items,
      .path = must_copy_text(opening->search.module->path),
      .build_id = opening->build_id,
      // Another user must not choose what the collector fetches with its own access to servers.
      .may_download = reader_is_trusted(reader) ||
                      (fd >= 0 && image->status.st_uid == 0 && !(image->status.st_mode & 022)),
  };
  opening->search.root = OWN_ROOT;
  map_add(&opening->store->images, image->hash, image);
}

static bool accept_file(struct module_search *search, int found, const struct stat *status) {
  struct opening *opening = (struct opening *)search;
  opening->status = status;
  if (find_image(opening, is_same_file))
    return true;
  int fd = host_file_reopen(&search->host->reader, found);
  struct build_id id;
  if (fd < 0 || !build_id_read(fd, &id) || !build_id_equal(&id, &opening->build_id)) {
    module_search_fail(search, fd < 0 ? fd : -ESTALE);
    descriptor_close(&fd);
    return false;
  }
  if (find_image(opening, is_same_build))
    close(fd);
  else
    add_image(opening, fd);
  return true;
}

static bool is_same_binary(const void *item, const void *key) {
  const struct binary *binary = item;
  const struct opening *opening = key;
  return binary->image == opening->image && strcmp(binary->path, opening->search.module->path) == 0;
}

struct binary *binary_open(struct binary_store *store, const struct host_identity *host,
                           const struct wire_module *module) {
  struct opening opening = {
      .search = {.host = host, .module = module, .accept = accept_file},
      .store = store,
      .build_id = build_id_from_bytes(module->build_id, module->build_id_size),
  };
  pthread_mutex_lock(&store->lock);
  if (!module_file_search(&opening.search)) {
    opening.status = NULL;
    if (!find_image(&opening, is_same_build) && !find_image(&opening, is_same_failure))
      add_image(&opening, -1);
  }
  descriptor_close(&opening.search.root);
  uint64_t hash =
      hash_bytes(module->path, strlen(module->path)) ^ hash_mix((uintptr_t)opening.image);
  struct binary *binary = map_find(&store->binaries, hash, is_same_binary, &opening);
  if (binary == NULL) {
    binary = NEW(struct binary);
    *binary = (struct binary){store, 0, hash, opening.image, must_copy_text(module->path)};
    opening.image->references++;
    map_add(&store->binaries, hash, binary);
  }
  binary->references++;
  pthread_mutex_unlock(&store->lock);
  return binary;
}

static void retire(struct binary_store *store, struct image *image) {
  map_remove(&store->images, image->hash, image);
  if (image->resolver == NULL) {
    image_free(image);
    return;
  }
  image_close(image);
  image->next_retired = atomic_load(&store->retired);
  while (!atomic_compare_exchange_weak(&store->retired, &image->next_retired, image))
    continue;
}

void binary_release(struct binary *binary) {
  struct binary_store *store = binary->store;
  pthread_mutex_lock(&store->lock);
  if (--binary->references == 0) {
    map_remove(&store->binaries, binary->hash, binary);
    if (--binary->image->references == 0)
      retire(store, binary->image);
    free(binary->path);
    free(binary);
  }
  pthread_mutex_unlock(&store->lock);
}

const char *binary_path(const struct binary *binary) {
  return binary->path;
}

const char *binary_build_id(const struct binary *binary) {
  return binary->image->search.build_id.text;
}

size_t binary_resolve(struct binary *binary, uint64_t address, const struct source_line **lines) {
  struct image *image = binary->image;
  free_retired(binary->store);
  if (image->resolver == NULL)
    image->resolver = resolver_new(image->fd, &image->status, &image->search);
  *lines = NULL;
  return resolver_resolve(image->resolver, address, lines);
}

const char *binary_problem(struct binary *binary) {
  const struct image *image = binary->image;
  if (image->resolver != NULL && resolver_has_file(image->resolver))
    return resolver_problem(image->resolver);
  return image->problem;
}
