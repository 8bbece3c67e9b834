#include "src/symbols/images.h"

#include <errno.h>
#include <unistd.h>

#include "src/common/hash.h"
#include "src/linux/host_process.h"
#include "src/linux/loaded_exports.h"
#include "src/linux/module_files.h"

struct opening {
  struct module_search search; // first: its callback finds the rest from it
  struct image_set *set;
  struct build_id build_id;
  const struct stat *status; // of the candidate in hand
  struct image *image;
};

bool image_is_sound(const struct image *image) {
  struct stat now;
  return image->fd >= 0 && fstat(image->fd, &now) == 0 && same_contents(&now, &image->status);
}

static bool may_share(const struct image *image, const struct opening *opening) {
  return build_id_equal(&image->search.build_id, &opening->build_id) &&
         reader_has_same_rights(&image->search.reader, &opening->search.host->reader);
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
  return build_id_known(&opening->build_id) && may_share(image, opening) &&
         (opening->status == NULL || opening->status->st_size == image->status.st_size) &&
         image_is_sound(image);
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
  opening->image = map_find(&opening->set->images, image_hash(opening), matches, opening);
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
      .dirs = opening->set->debug_dirs,
      .path = must_copy_text(opening->search.module->path),
      .build_id = opening->build_id,
  };
  // Another user must not choose what the collector fetches with its own access to servers.
  if (reader_is_trusted(reader) ||
      (fd >= 0 && image->status.st_uid == 0 && !(image->status.st_mode & 022)))
    image->search.downloader = opening->set->downloader;
  opening->search.root = OWN_ROOT;
  map_add(&opening->set->images, image->hash, image);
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

// Only root can open a library that was unpacked, loaded and deleted.
static bool add_exports(struct opening *opening) {
  int process = host_process_open(opening->search.host);
  int fd = process < 0 ? -1 : loaded_exports_copy(process, opening->search.module);
  descriptor_close(&process);
  struct stat status;
  if (fd < 0 || fstat(fd, &status) != 0) {
    descriptor_close(&fd);
    return false;
  }
  status.st_uid = opening->search.host->reader.uid; // the host supplied the contents
  opening->status = &status;
  add_image(opening, fd);
  opening->image->problem = opening->search.problem;
  opening->status = NULL;
  return true;
}

struct image *image_open(struct image_set *set, const struct host_identity *host,
                         const struct wire_module *module) {
  struct opening opening = {
      .search = {.host = host, .module = module, .accept = accept_file},
      .set = set,
      .build_id = build_id_from_bytes(module->build_id, module->build_id_size),
  };
  if (!module_file_search(&opening.search)) {
    opening.status = NULL;
    if (!find_image(&opening, is_same_build) && !add_exports(&opening) &&
        !find_image(&opening, is_same_failure))
      add_image(&opening, -1);
  }
  descriptor_close(&opening.search.root);
  opening.image->references++;
  return opening.image;
}

void image_release(struct image_set *set, struct image *image) {
  if (--image->references > 0)
    return;
  map_remove(&set->images, image->hash, image);
  if (image->resolver != NULL)
    resolver_free(image->resolver);
  descriptor_close(&image->fd);
  descriptor_close(&image->search.root);
  free(image->search.path);
  free(image);
}
